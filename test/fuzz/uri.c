/*
 * Parses any text as a contact URI. One that is accepted must name one process, and be accepted
 * again when it is put back together.
 *
 * Seeds: test/control/seeds
 * Options: -max_len=9000
 */
#include <weft/rml.h>

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *uri = strndup((const char *)data, size);
    weft_name_t name;
    const char *addresses;
    weft_error_set("");
    if (weft_rml_uri_parse(uri, &name, &addresses) == WEFT_OK) {
        assert(name.jobid < WEFT_NAME_WILDCARD && name.vpid < WEFT_NAME_WILDCARD);
        char text[WEFT_NAME_TEXT_SIZE];
        char whole[WEFT_RML_MAX_URI];
        weft_name_t again;
        snprintf(whole, sizeof whole, "%s;%s", weft_name_format(name, text), addresses);
        assert(weft_rml_uri_parse(whole, &again, NULL) == WEFT_OK &&
               weft_name_matches(name, again));
    } else {
        assert(*weft_last_error());
    }
    free(uri);
    return 0;
}
