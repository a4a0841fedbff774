/*
 * Parses any bytes as a contact file. The result is a head that could be dialled, or an error that
 * names the file.
 *
 * Seeds: test/control/seeds
 * Options: -max_len=9000
 */
#include "framework/rml/contact.h"

#include <assert.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct contact contact;
    if (contact_parse(&contact, "fuzzed", (const char *)data, size) == WEFT_OK) {
        assert(contact.head.vpid == 0 && contact.size > 0);
        assert(weft_mesh_check_addresses(contact.addresses) == WEFT_OK);
    } else {
        assert(strstr(weft_last_error(), "contact file fuzzed"));
    }
    return 0;
}
