#include "base/value.h"

#include "util/span.h"
#include "util/stream/address.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>

#define KIB UINT64_C(1024)
#define SECOND UINT64_C(1000000000)

static const char invalid[] = "is not valid";
static const char out_of_range[] = "is out of range";

/* Tables fall in size and end with a zero. The first name of each unit is the normal one. */
struct unit {
    uint64_t worth;
    const char *names[6];
};

static const struct unit integer_units[] = {
    {KIB * KIB * KIB, {"g"}}, {KIB * KIB, {"m"}}, {KIB, {"k"}}, {1, {""}}, {0}};

static const struct unit size_units[] = {{KIB * KIB * KIB * KIB, {"t", "tb", "ti", "tib"}},
                                         {KIB * KIB * KIB, {"g", "gb", "gi", "gib"}},
                                         {KIB * KIB, {"m", "mb", "mi", "mib"}},
                                         {KIB, {"k", "kb", "ki", "kib"}},
                                         {1, {"", "b", "byte", "bytes"}},
                                         {0}};

static const struct unit duration_units[] = {{3600 * SECOND, {"h", "hour", "hours"}},
                                             {60 * SECOND, {"min", "m", "minute", "minutes"}},
                                             {SECOND, {"s", "sec", "secs", "second", "seconds"}},
                                             {SECOND / 1000, {"ms", "msec"}},
                                             {1000, {"us", "usec", "\u00B5s", "\u03BCs"}},
                                             {1, {"ns", "nsec"}},
                                             {0}};

/* Appends digits to `number`, and multiplies `scale` by the radix for each. False on overflow. */
static bool take_digits(struct span *text, uint64_t radix, uint64_t *number, uint64_t *scale)
{
    static const char digits[] = "0123456789abcdef";
    for (; text->at < text->end; text->at++) {
        const char *digit = memchr(digits, ascii_lower(*text->at), radix);
        if (!digit)
            break;
        if (__builtin_mul_overflow(*number, radix, number) ||
            __builtin_add_overflow(*number, (uint64_t)(digit - digits), number) ||
            (scale && __builtin_mul_overflow(*scale, radix, scale)))
            return false;
    }
    return true;
}

/* A number and a unit, in exact arithmetic: strtod would round, and obey the program's locale. */
static const char *parse_amount(struct span text, const struct unit *unit, uint64_t *amount)
{
    uint64_t radix = span_take(&text, "0x") ? 16 : 10;
    uint64_t number = 0;
    uint64_t scale = 1;
    const char *start = text.at;
    if (!take_digits(&text, radix, &number, NULL))
        return out_of_range;
    bool whole = text.at != start;
    if (radix == 10 && span_take(&text, ".") && !take_digits(&text, radix, &number, &scale))
        return out_of_range;
    if (!whole && scale == 1)
        return invalid;

    span_skip_blanks(&text);
    while (unit->worth && span_index(text, unit->names) < 0)
        unit++;
    uint64_t worth = unit->worth;
    if (!worth && span_length(text))
        return invalid;
    if (!worth && number)
        return "needs a unit";
    if (worth == 1 && scale > 1) /* "1.000" is a thousand to some */
        return invalid;

    for (uint64_t prime = 2; prime <= 5; prime += 3)
        for (; scale % prime == 0 && worth % prime == 0; scale /= prime)
            worth /= prime;
    assert(scale > 0);
    if (number % scale)
        return "does not come to a whole number";
    return __builtin_mul_overflow(number / scale, worth, amount) ? out_of_range : NULL;
}

static const char *parse_number(weft_param_type_t type, struct span text, struct value *value)
{
    const struct unit *units = type == WEFT_PARAM_INT    ? integer_units
                               : type == WEFT_PARAM_SIZE ? size_units
                                                         : duration_units;
    bool negative = !span_take(&text, "+") && span_take(&text, "-");
    uint64_t amount = 0;
    const char *fault = parse_amount(text, units, &amount);
    if (fault)
        return fault;
    if (type == WEFT_PARAM_INT ? amount > (uint64_t)INT64_MAX + negative : negative && amount)
        return out_of_range;
    value->as.amount = negative ? 0 - amount : amount;
    return NULL;
}

static bool below(weft_param_type_t type, const struct value *a, const struct value *b)
{
    return type == WEFT_PARAM_INT ? a->as.integer < b->as.integer : a->as.amount < b->as.amount;
}

static const char *spell_number(struct arena *arena, weft_param_type_t type,
                                const struct value *value)
{
    if (type == WEFT_PARAM_INT)
        return arena_format(arena, "%" PRId64, value->as.integer);
    if (type == WEFT_PARAM_SIZE || value->as.amount == 0)
        return arena_format(arena, "%" PRIu64, value->as.amount);
    const struct unit *unit = duration_units;
    while (unit->worth > 1 && value->as.amount % unit->worth)
        unit++;
    return arena_format(arena, "%" PRIu64 "%s", value->as.amount / unit->worth, unit->names[0]);
}

static const char *parse_bounded(struct arena *arena, const weft_param_t *row, struct span text,
                                 struct value *value)
{
    struct value min = {0};
    struct value max = {0};
    if ((row->min && parse_number(row->type, span_of(row->min), &min)) ||
        (row->max && parse_number(row->type, span_of(row->max), &max)))
        return "has bounds that are not valid";
    const char *fault = parse_number(row->type, text, value);
    if (fault)
        return fault;
    if ((row->min && below(row->type, value, &min)) || (row->max && below(row->type, &max, value)))
        return out_of_range;
    value->text = spell_number(arena, row->type, value);
    return NULL;
}

static const char *parse_flag(struct span text, struct value *value)
{
    static const char *const yes[] = {"true", "t", "yes", "y", "on", "enabled", "1", NULL};
    static const char *const no[] = {"false", "f", "no", "n", "off", "disabled", "0", NULL};
    value->as.flag = span_index(text, yes) >= 0;
    value->text = value->as.flag ? yes[0] : no[0];
    return value->as.flag || span_index(text, no) >= 0 ? NULL : invalid;
}

static const char *parse_choice(struct arena *arena, const weft_param_t *row, struct span text,
                                struct value *value)
{
    const char *const *choices = arena_split(arena, row->choices, ",");
    int choice = span_index(text, choices);
    struct value number;
    if (choice < 0 && !parse_number(WEFT_PARAM_INT, text, &number))
        for (int i = 0; choices[i]; i++)
            if (i == number.as.integer)
                choice = i;
    if (choice < 0)
        return invalid;
    value->as.choice = choice;
    value->text = choices[choice];
    return NULL;
}

static void parse_list(struct arena *arena, const char *text, struct value *value)
{
    value->as.list = arena_split(arena, text, ",");
    char *end = arena_alloc(arena, strlen(text) + 1);
    value->text = end ? end : "";
    for (const char *const *item = value->as.list; end && *item; item++)
        end = stpcpy(item == value->as.list ? end : stpcpy(end, ","), *item);
}

static const char *parse_interfaces(struct arena *arena, const char *text, struct value *value)
{
    parse_list(arena, text, value);
    const char *entry = interfaces_malformed(value->as.list);
    return entry ? arena_format(arena, "has the bad entry \"%.100s\"", entry) : NULL;
}

const char *value_parse(struct arena *arena, const weft_param_t *row, const char *text,
                        struct value *value)
{
    struct span trimmed = span_trim(span_of(text));
    switch (row->type) {
    case WEFT_PARAM_BOOL:
        return parse_flag(trimmed, value);
    case WEFT_PARAM_INT:
    case WEFT_PARAM_SIZE:
    case WEFT_PARAM_DURATION:
        return parse_bounded(arena, row, trimmed, value);
    case WEFT_PARAM_STRING:
        value->text = value->as.string = text;
        return NULL;
    case WEFT_PARAM_LIST:
        parse_list(arena, text, value);
        return NULL;
    case WEFT_PARAM_ENUM:
        return parse_choice(arena, row, trimmed, value);
    case WEFT_PARAM_INTERFACES:
        return parse_interfaces(arena, text, value);
    }
    return invalid;
}

size_t value_size(weft_param_type_t type)
{
    static const size_t sizes[] = {
        [WEFT_PARAM_BOOL] = sizeof(bool),     [WEFT_PARAM_INT] = sizeof(int64_t),
        [WEFT_PARAM_SIZE] = sizeof(uint64_t), [WEFT_PARAM_DURATION] = sizeof(uint64_t),
        [WEFT_PARAM_STRING] = sizeof(char *), [WEFT_PARAM_LIST] = sizeof(char **),
        [WEFT_PARAM_ENUM] = sizeof(int),      [WEFT_PARAM_INTERFACES] = sizeof(char **),
    };
    return (size_t)type < sizeof sizes / sizeof *sizes ? sizes[type] : 0;
}

static const char *bounds(struct arena *arena, const weft_param_t *row)
{
    if (row->min && row->max)
        return arena_format(arena, " from %s to %s", row->min, row->max);
    if (row->min || row->max)
        return arena_format(arena, " of at %s %s", row->min ? "least" : "most",
                            row->min ? row->min : row->max);
    return "";
}

const char *value_accepted(struct arena *arena, const weft_param_t *row)
{
    const char *names = "";
    switch (row->type) {
    case WEFT_PARAM_BOOL:
        return "true or false";
    case WEFT_PARAM_INT:
        return arena_format(arena, "an integer%s", bounds(arena, row));
    case WEFT_PARAM_SIZE:
        return arena_format(arena, "a size%s (bytes, or k, m, g, t)", bounds(arena, row));
    case WEFT_PARAM_DURATION:
        return arena_format(arena, "a duration%s (ns, us, ms, s, min, h)", bounds(arena, row));
    case WEFT_PARAM_STRING:
        return "any text";
    case WEFT_PARAM_LIST:
        return "a list separated by commas";
    case WEFT_PARAM_INTERFACES:
        return "interfaces (eth0, ib*) or networks (10.1.0.0/16), separated by commas";
    case WEFT_PARAM_ENUM:
        for (const char *const *name = arena_split(arena, row->choices, ","); *name; name++)
            names = arena_join(arena, names, ", ", *name);
    }
    return arena_format(arena, "one of %s", names);
}
