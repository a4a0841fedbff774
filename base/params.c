/* Binds settings to parameters, and reports those that no parameter takes. */
#include "base/base.h"

#include "base/value.h"
#include "util/sized.h"

#include <string.h>

#define MAX_LEVEL 9

/* A row, and what became of it. */
struct param {
    weft_param_info_t info; /* first, as mca->params points to it */
    weft_param_t row;
    const char *const *synonyms;
    const char *const *deprecated_synonyms;
};

static bool listed(const char *const *names, const char *name)
{
    return span_index(span_of(name), names) >= 0;
}

static bool answers_to(const struct param *param, const char *name)
{
    return span_is(span_of(name), param->info.name) || listed(param->synonyms, name) ||
           listed(param->deprecated_synonyms, name);
}

/* Whether a name is `prefix`, an underscore and more. */
static bool lies_under(const char *name, const char *prefix)
{
    struct span rest = span_of(name);
    return span_take(&rest, prefix) && span_take(&rest, "_");
}

/* Within one file or source, the later setting wins. */
static bool beats(const struct setting *later, const struct setting *earlier)
{
    return later->source != earlier->source ? later->source > earlier->source
                                            : later->file <= earlier->file;
}

static bool check(weft_mca_t *mca, const struct param *param, const struct setting *setting,
                  struct value *value)
{
    if (listed(param->deprecated_synonyms, setting->name))
        mca_warn(mca, "%s: %s is deprecated; use %s", setting->origin, setting->name,
                 param->info.name);
    if (param->row.deprecated)
        mca_warn(mca, "%s: %s is deprecated; %s", setting->origin, param->info.name,
                 param->row.deprecated);
    const char *fault = value_parse(&mca->arena, &param->row, setting->value, value);
    if (fault)
        mca_error(mca, "%s: %s: \"%.100s\" %s; expected %s", setting->origin, setting->name,
                  setting->value, fault, param->info.accepted);
    return !fault;
}

/* Losing to a stronger source is usual. These two ways to lose would surprise. */
static void note_beaten(weft_mca_t *mca, const struct param *param, const struct setting *loser,
                        const struct setting *winner)
{
    bool overridden = winner->source == WEFT_SOURCE_OVERRIDE && loser->source != winner->source;
    bool by_chance = winner->source == WEFT_SOURCE_ENVIRONMENT && loser->source == winner->source;
    struct value value;
    if ((overridden || by_chance) && !value_parse(&mca->arena, &param->row, loser->value, &value) &&
        strcmp(value.text, param->info.value) != 0)
        mca_warn(mca, "%s: %s = \"%.100s\" has no effect; %s %s \"%.100s\"", loser->origin,
                 loser->name, loser->value, winner->origin,
                 overridden ? "overrides it with" : "sets it to", param->info.value);
}

/* Checks every setting of a parameter, and leaves the strongest good one in `value`. */
static void resolve(weft_mca_t *mca, struct param *param, struct value *value)
{
    struct vector good = {0};
    const struct setting *winner = NULL;
    VECTOR_EACH (struct setting, setting, &mca->settings) {
        struct value parsed;
        if (!answers_to(param, setting->name))
            continue;
        setting->used = true;
        if (!check(mca, param, setting, &parsed))
            continue;
        arena_push(&mca->arena, &good, setting);
        if (!winner || beats(setting, winner)) {
            winner = setting;
            *value = parsed;
        }
    }
    param->info.value = value->text;
    if (!winner)
        return;
    param->info.source = winner->source;
    param->info.origin = winner->origin;
    VECTOR_EACH (struct setting, setting, &good)
        if (setting != winner)
            note_beaten(mca, param, setting, winner);
}

static const char *fault_in_synonyms(const struct owner *owner, const char *const *names)
{
    /* Any other name would be called unknown before the component was loaded. */
    for (; owner->component && *names; names++)
        if (!lies_under(*names, owner->prefix))
            return "has a synonym that does not start with the component's own prefix";
    return NULL;
}

static const char *fault_in_row(weft_mca_t *mca, const struct owner *owner,
                                const struct param *param)
{
    const weft_param_t *row = &param->row;
    size_t size = value_size(row->type);
    if (size == 0)
        return "has no known type";
    if (row->offset > owner->config_size || size > owner->config_size - row->offset)
        return "lies outside the configuration struct; is config_size set?";
    if (row->level < 1 || row->level > MAX_LEVEL)
        return "needs a level from 1 to 9";
    VECTOR_EACH (const struct param, other, &mca->params)
        if (answers_to(other, param->info.name))
            return "exists already";
    const char *fault = fault_in_synonyms(owner, param->synonyms);
    return fault ? fault : fault_in_synonyms(owner, param->deprecated_synonyms);
}

static const char *bind(weft_mca_t *mca, const struct owner *owner, const weft_param_t *row,
                        size_t row_size)
{
    struct arena *arena = &mca->arena;
    struct param *param = arena_alloc(arena, sizeof *param);
    if (!param)
        return NULL;
    sized_copy(&param->row, sizeof param->row, row, row_size);
    row = &param->row;
    if (!row->help)
        param->row.help = "";
    param->synonyms = arena_split(arena, row->synonyms, ",");
    param->deprecated_synonyms = arena_split(arena, row->deprecated_synonyms, ",");
    param->info = (weft_param_info_t){
        .struct_size = sizeof param->info,
        .name = *row->name ? arena_join(arena, owner->prefix, "_", row->name) : owner->prefix,
        .framework = owner->framework,
        .component = owner->component,
        .row = row,
        .accepted = value_accepted(arena, row),
        .source = WEFT_SOURCE_DEFAULT,
        .origin = "default",
    };

    const char *fault = fault_in_row(mca, owner, param);
    if (fault)
        return arena_format(arena, "the parameter %s %s", param->info.name, fault);
    struct value value;
    fault = value_parse(arena, row, row->default_value ? row->default_value : "", &value);
    if (fault)
        return arena_format(arena, "the default of %s %s", param->info.name, fault);
    param->info.default_value = value.text;
    resolve(mca, param, &value);
    memcpy((char *)owner->config + row->offset, &value.as, value_size(row->type));
    arena_push(arena, &mca->params, param);
    return NULL;
}

void params_bind_row(weft_mca_t *mca, const struct owner *owner, const weft_param_t *row)
{
    const char *fault = bind(mca, owner, row, sizeof *row);
    if (fault)
        mca_error(mca, "%s", fault);
}

const char *params_bind(weft_mca_t *mca, const struct owner *owner, const weft_param_t *rows,
                        size_t row_size)
{
    if (rows && (row_size < offsetof(weft_param_t, min) || row_size % _Alignof(weft_param_t)))
        return "param_size is not the size of a weft_param_t";
    const char *fault = NULL;
    for (; !fault && rows && rows->name; rows = (const void *)((const char *)rows + row_size))
        fault = bind(mca, owner, rows, row_size);
    return fault;
}

/*
 * The parameters of a component that is not loaded are unknown, so a slip in its part of a name is
 * mended there alone: conduit_shn_x gives conduit_shm_x.
 */
static void guess_component(weft_mca_t *mca, struct guess *guess, const weft_component_t *component)
{
    for (const char *at = guess->wanted; (at = strchr(at + 1, '_')) && at[1];) {
        struct guess head = {arena_copy(&mca->arena, guess->wanted, (size_t)(at - guess->wanted)),
                             NULL, 0};
        guess_offer(&head, component->owner);
        if (head.distance == 1)
            guess_offer(guess, arena_format(&mca->arena, "%s%s", component->owner, at));
    }
}

static const char *unknown(weft_mca_t *mca, const char *name)
{
    struct guess guess = {.wanted = name};
    VECTOR_EACH (const weft_param_info_t, param, &mca->params)
        guess_offer(&guess, param->name);
    VECTOR_EACH (const weft_framework_t, framework, &mca->frameworks)
        VECTOR_EACH (const weft_component_t, component, &framework->components)
            if (*name && component->usable && !component->tried)
                guess_component(mca, &guess, component);
    return arena_format(&mca->arena,
                        guess_is_close(&guess) ? "no parameter is named %.200s; did you mean %s?"
                                               : "no parameter is named %.200s; the nearest is %s",
                        name, guess.best ? guess.best : "");
}

/* The component whose prefix is the longest that a name starts with, or NULL. */
static const weft_component_t *owner_of(const weft_framework_t *framework, const char *name)
{
    const weft_component_t *owner = NULL;
    VECTOR_EACH (const weft_component_t, component, &framework->components)
        if (lies_under(name, component->owner) &&
            (!owner || strlen(component->name) > strlen(owner->name)))
            owner = component;
    return owner;
}

static bool is_due(const weft_mca_t *mca, const char *name, const weft_component_t *component)
{
    if (component)
        return owner_of(component->framework, name) == component;
    bool ours = !mca->partial || lies_under(name, "mca");
    VECTOR_EACH (const weft_framework_t, framework, &mca->frameworks) {
        if (owner_of(framework, name))
            return false;
        ours = ours || lies_under(name, framework->desc.name);
    }
    return ours;
}

void params_report_unused(weft_mca_t *mca, const weft_component_t *component)
{
    struct messages *doubts = mca_doubts(mca);
    VECTOR_EACH (struct setting, setting, &mca->settings) {
        if (setting->used || !is_due(mca, setting->name, component))
            continue;
        setting->used = true;
        if (component && !component->config)
            mca_warn(mca, "%s: %s has no effect, as the %s component %s is %s", setting->origin,
                     setting->name, component->framework->desc.name, component->name,
                     weft_outcome_name(component->outcome));
        else /* guessing is slow, so spare it for a message that will only be counted */
            messages_add(mca, doubts, "%s: %s", setting->origin,
                         doubts->count < MAX_MESSAGES ? unknown(mca, setting->name) : "");
    }
}

const weft_param_info_t *weft_mca_param(const weft_mca_t *mca, size_t index)
{
    return vector_at(&mca->params, index);
}

const weft_param_info_t *weft_mca_find_param(weft_mca_t *mca, const char *name)
{
    VECTOR_EACH (const struct param, param, &mca->params)
        if (answers_to(param, name))
            return &param->info;
    weft_error_set(unknown(mca, sources_clean_name(mca, span_of(name))));
    return NULL;
}
