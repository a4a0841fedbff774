#include "framework/coll/components.h"

#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>

#define REASON_SIZE 256

const weft_framework_desc_t coll_framework = {
    .struct_size = sizeof(weft_framework_desc_t),
    .param_size = sizeof(weft_param_t),
    .name = "coll",
    .summary = "the algorithms of collectives",
    .version = WEFT_COLL_VERSION,
    .min_ops_size = offsetof(weft_coll_ops_t, decline),
};

static weft_status_t open_component(weft_component_t *component, void *user)
{
    struct planners *planners = user;
    struct planner made = {.component = component};
    weft_component_ops(component, &made.ops, sizeof made.ops);
    if (!made.ops.plan)
        return WEFT_FAIL(WEFT_ERR_COMPONENT, "it lacks the operation plan");
    struct planner *items = reallocarray(planners->items, planners->count + 1, sizeof made);
    if (!items)
        return WEFT_FAIL_MEMORY("the coll components");
    planners->items = items;
    items[planners->count++] = made;
    return WEFT_OK;
}

static void mix(uint64_t *hash, const char *text)
{
    uint8_t salt[crypto_shorthash_KEYBYTES] = {0};
    memcpy(salt, hash, sizeof *hash);
    crypto_shorthash((uint8_t *)hash, (const uint8_t *)text, strlen(text), salt);
}

static uint64_t hash_settings(const weft_t *w, const struct planners *planners)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < planners->count; i++) {
        const char *name = weft_component_name(planners->items[i].component);
        mix(&hash, name);
        const weft_param_info_t *param;
        for (size_t j = 0; (param = weft_mca_param(w->mca, j)); j++)
            if (param->component && strcmp(param->component, name) == 0 &&
                strcmp(param->framework, coll_framework.name) == 0 &&
                strcmp(param->row->name, "priority") != 0)
                mix(&hash, param->value);
    }
    return hash;
}

weft_status_t coll_open(weft_t *w)
{
    struct coll *coll = w->coll = calloc(1, sizeof *coll);
    if (!coll)
        return WEFT_FAIL_MEMORY("the coll framework");
    weft_framework_t *framework = weft_mca_framework(w->mca, coll_framework.name);
    weft_component_t *component;
    for (size_t i = 0; (component = weft_framework_component(framework, i)); i++) {
        if (weft_component_outcome(component) != WEFT_OUTCOME_CANDIDATE)
            continue;
        weft_status_t status = weft_component_open(component, open_component, &coll->planners);
        if (status == WEFT_ERR_SETTING || status == WEFT_ERR_NO_MEMORY)
            return status;
    }
    weft_framework_conclude(framework);
    coll->settings = hash_settings(w, &coll->planners);
    return WEFT_OK;
}

void coll_close(weft_t *w)
{
    if (w->coll) {
        free(w->coll->planners.items);
        free(w->coll->defined);
    }
    free(w->coll);
    w->coll = NULL;
}

static const char *why_declined(const struct planner *planner, const weft_coll_group_t *group)
{
    return planner->ops.decline ? planner->ops.decline(planner->component, group) : NULL;
}

const weft_component_t *coll_find_board(const struct planners *planners,
                                        const weft_coll_group_t *island, weft_coll_board_t *wanted)
{
    for (size_t i = 0; island->count > 1 && i < planners->count; i++) {
        const struct planner *planner = &planners->items[i];
        if (!planner->ops.board || why_declined(planner, island))
            continue;
        *wanted = (weft_coll_board_t){.struct_size = sizeof *wanted};
        planner->ops.board(planner->component, wanted);
        return planner->component;
    }
    return NULL;
}

static void describe_first(char reason[REASON_SIZE], const weft_coll_group_t *team)
{
    snprintf(reason, REASON_SIZE, "it is the first that serves %d rank%s on %d island%s",
             team->count, team->count == 1 ? "" : "s", team->island_count,
             team->island_count == 1 ? "" : "s");
}

void coll_note_author(const weft_component_t *author, const weft_coll_group_t *team)
{
    if (!author || weft_component_outcome(author) != WEFT_OUTCOME_CANDIDATE)
        return;
    char reason[REASON_SIZE];
    describe_first(reason, team);
    weft_component_record((weft_component_t *)author, WEFT_OUTCOME_SELECTED, reason);
}

void coll_explain(weft_t *w, unsigned endpoint, const weft_coll_group_t *team, bool settings_agree,
                  const weft_component_t *board_owner)
{
    struct coll *coll = w->coll;
    bool records = !coll->explained && team->count == w->job.size;
    coll->explained |= records;
    const char *first = NULL;
    for (size_t i = 0; i < coll->planners.count; i++) {
        const struct planner *planner = &coll->planners.items[i];
        const char *declined = settings_agree
                                   ? why_declined(planner, team)
                                   : "the members have different coll components or settings";
        weft_outcome_t outcome = WEFT_OUTCOME_SELECTED;
        char reason[REASON_SIZE];
        if (declined && planner->component == board_owner) {
            snprintf(reason, sizeof reason, "it serves within this rank's host alone: %s",
                     declined);
        } else if (declined) {
            outcome = WEFT_OUTCOME_DECLINED;
            snprintf(reason, sizeof reason, "%s", declined);
        } else if (first) {
            snprintf(reason, sizeof reason, "it gets the calls and parts that %s leaves", first);
        } else {
            first = weft_component_name(planner->component);
            describe_first(reason, team);
        }
        weft_log(planner->component, 1, "endpoint %u: %s: %s", endpoint, weft_outcome_name(outcome),
                 reason);
        /* The first remains a candidate until coll_note_author shows that it takes calls. */
        if (records && first == weft_component_name(planner->component))
            weft_component_record((weft_component_t *)planner->component, WEFT_OUTCOME_CANDIDATE,
                                  "it is asked first, but has left every call to the next");
        else if (records)
            weft_component_record((weft_component_t *)planner->component, outcome, reason);
    }
}
