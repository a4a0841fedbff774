/* An address that parses is written back as text that parses to the same. */
#include "util/stream/address.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *input = strndup((const char *)data, size);
    struct address_list list;
    if (address_parse_list(input, &list) != WEFT_OK)
        list.count = 0;
    free(input);
    for (const struct address *at = list.at; at < list.at + list.count; at++) {
        char text[ADDRESS_TEXT_SIZE];
        struct address_list again;
        address_format(at, text);
        if (address_parse_list(text, &again) != WEFT_OK || again.count != 1 ||
            again.at->size != at->size || memcmp(&again.at->any, &at->any, at->size) != 0)
            abort();
    }
    return 0;
}
