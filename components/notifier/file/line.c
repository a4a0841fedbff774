#include "line.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define NS_PER_S 1000000000

/* JSON holds only Unicode, so in text that is not UTF-8 each high byte is spelt \xNN. */
static json_t *text_value(const char *text)
{
    json_t *value = json_string(text);
    char *spelt = value ? NULL : malloc(4 * strlen(text) + 1);
    if (!spelt)
        return value;
    char *end = spelt;
    for (; *text; text++) {
        if ((unsigned char)*text > 0x7F)
            end += snprintf(end, sizeof "\\x00", "\\x%02x", (unsigned char)*text);
        else
            *end++ = *text;
    }
    value = json_stringn(spelt, (size_t)(end - spelt));
    free(spelt);
    return value;
}

static json_t *time_value(uint64_t time_ns)
{
    struct tm at = {0};
    gmtime_r(&(time_t){(time_t)(time_ns / NS_PER_S)}, &at);
    char seconds[sizeof "2000-01-01T00:00:00"] = "";
    strftime(seconds, sizeof seconds, "%FT%T", &at);
    return json_sprintf("%s.%06dZ", seconds, (int)(time_ns % NS_PER_S / 1000));
}

char *line_make(const weft_notice_t *notice)
{
    char name[WEFT_NAME_TEXT_SIZE];
    json_t *object =
        json_pack("{so ss si ss sI so so}", "time", time_value(notice->time_ns), "severity",
                  weft_severity_name(notice->severity), "code", notice->code, "sender",
                  weft_name_format(notice->sender, name), "rank", (json_int_t)notice->sender.vpid,
                  "host", text_value(notice->host), "text", text_value(notice->text));
    int failed = 0;
    if (*notice->topic)
        failed |= json_object_set_new(object, "topic", text_value(notice->topic));
    if (notice->peer.jobid != WEFT_NAME_INVALID) {
        weft_name_format(notice->peer, name);
        failed |= json_object_set_new(object, "peer", json_string(name));
        failed |= json_object_set_new(object, "peer_host", text_value(notice->peer_host));
    }
    char *line = failed ? NULL : json_dumps(object, 0);
    json_decref(object);
    return line;
}
