/* Each rank prints its own notices, at once. */
#include <weft/component/notifier.h>

#include <stdlib.h>

static weft_status_t notify(void *self, const weft_notice_t *notice)
{
    (void)self;
    char *text;
    weft_status_t status = weft_notice_format(notice, 0, &text);
    if (status)
        return status;
    weft_notice_print(text);
    free(text);
    return WEFT_OK;
}

static const weft_notifier_ops_t ops = {.struct_size = sizeof ops, .notify = notify};

WEFT_COMPONENT(notifier, stderr, WEFT_NOTIFIER_VERSION, 40, 0,
               .summary = "each rank's own standard error", .ops = &ops);
