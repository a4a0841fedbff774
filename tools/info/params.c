/* Shows parameters. */
#include "tools/common/tool.h"
#include "tools/info/info.h"
#include "tools/info/json.h"
#include "tools/info/print.h"
#include "tools/info/text.h"

#include <inttypes.h>
#include <string.h>

#define INDENT 6

static int level_of(const struct param *param)
{
    return param->level[0] - '0';
}

static bool is_changed(const struct param *param)
{
    return strcmp(param->source, "default") != 0;
}

static bool passes(const struct param *param, const struct filter *filter)
{
    const char *word = filter->word;
    return (!filter->framework || strcasecmp(param->framework, filter->framework) == 0) &&
           (!filter->component || strcasecmp(param->component, filter->component) == 0) &&
           (!filter->level || level_of(param) <= filter->level) &&
           (!filter->changed || is_changed(param)) &&
           (!word || strcasestr(param->name, word) || strcasestr(param->help, word) ||
            strcasestr(param->synonyms, word) || strcasestr(param->deprecated_synonyms, word));
}

/* A value as people would write it. */
static const char *readable(const struct param *param, const char *value)
{
    if (!*value || strchr(value, ' '))
        return text_format("\"%s\"", value);
    if (strcmp(param->type, "size") != 0)
        return value;
    uint64_t number = strtoull(value, NULL, 10);
    int powers = 0;
    for (; powers < 4 && number && number % 1024 == 0; powers++)
        number /= 1024;
    return powers ? text_format("%s (%" PRIu64 "%c)", value, number, "kmgt"[powers - 1]) : value;
}

static void print_labelled(const char *label, const char *text)
{
    if (!*text)
        return;
    print_at(INDENT, STYLE_DIM, label);
    print_at(INDENT + 2, STYLE_PLAIN, text);
    print_end();
}

static void param_as_text(const struct param *param)
{
    print_at(2, STYLE_BOLD, text_format("%s =", param->name));
    print_at(INDENT, is_changed(param) ? STYLE_CHANGED : STYLE_PLAIN,
             readable(param, param->value));
    if (!is_changed(param))
        print_at(INDENT, STYLE_DIM, "(default)");
    print_end();
    if (*param->help) {
        print_at(INDENT, STYLE_PLAIN, param->help);
        print_end();
    }
    if (is_changed(param)) {
        print_labelled("Set by:", param->origin);
        print_labelled("Default:", readable(param, param->default_value));
    }
    print_labelled("Accepts:", text_format("%s; level %s", param->accepted, param->level));
    print_labelled("Synonyms:", param->synonyms);
    print_labelled("Former names:", param->deprecated_synonyms);
    print_labelled("Deprecated:", param->deprecated);
}

void show_params(const struct survey *survey, const struct filter *filter, enum format format,
                 json_t *root)
{
    json_t *array = json_add_array(root, "parameters");
    const struct param *last = NULL;
    for (const struct param *param = survey->params; param; param = param->next) {
        if (!passes(param, filter))
            continue;
        if (format == FORMAT_JSON) {
            json_t *object = json_add_object(array);
            for (const struct param_field *field = param_fields; field->key; field++)
                json_put_text(object, field->key, param_field(param, field));
            json_object_set_new(object, "level", json_integer(level_of(param)));
        } else if (format == FORMAT_PARSABLE) {
            for (const struct param_field *field = param_fields; field->key; field++)
                if (field->offset >= offsetof(struct param, type))
                    printf("mca:%s:%s:param:%s:%s:%s\n", param->framework, param->component,
                           param->name, field->key, text_escaped(param_field(param, field)));
        } else {
            if (!last || strcmp(last->framework, param->framework) != 0 ||
                strcmp(last->component, param->component) != 0) {
                if (last)
                    print_end();
                print_at(0, STYLE_BOLD, text_format("%s %s:", param->framework, param->component));
                print_end();
            }
            param_as_text(param);
        }
        last = param;
    }
    if (!last && format == FORMAT_TEXT)
        puts("No parameter matches.");
}
