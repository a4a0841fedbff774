#include "framework/conduit/transport/decide.h"

#include "framework/conduit/transport/card.h"
#include "framework/conduit/transport/reach.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What the cards say together. The candidates are the conduits that some rank has yet to try. */
struct tally {
    struct candidate {
        char name[WEFT_COMPONENT_NAME_SIZE];
        int priority; /* the highest that any rank gives it */
        int ranks;
    } candidates[CARD_MAX_ENTRIES];
    unsigned count;
    bool last_is_unsure; /* some rank says so of the transport that was opened last */
};

static void tally_add(struct tally *tally, const struct card_entry *entry)
{
    unsigned i = 0;
    while (i < tally->count && strcmp(tally->candidates[i].name, entry->name) != 0)
        i++;
    if (i == CARD_MAX_ENTRIES)
        return;
    struct candidate *candidate = &tally->candidates[i];
    if (i == tally->count) {
        snprintf(candidate->name, sizeof candidate->name, "%s", entry->name);
        tally->count++;
    }
    if (!candidate->ranks++ || entry->facts.priority > candidate->priority)
        candidate->priority = entry->facts.priority;
}

static const struct candidate *tally_best(const struct tally *tally)
{
    const struct candidate *best = NULL;
    for (unsigned i = 0; i < tally->count; i++)
        if (!best || tally->candidates[i].priority > best->priority)
            best = &tally->candidates[i];
    return best;
}

static weft_status_t read_card(const struct transports *transports, int rank, struct tally *tally,
                               char **key, struct decision *decision)
{
    struct card card;
    weft_status_t status = card_fetch(transports, rank, &card);
    if (status)
        return status;
    if (card.head.status)
        status = WEFT_FAIL((weft_status_t)card.head.status, "on rank %d: %s", rank, card.error);
    else if (card.head.workers != transports->job->w->workers)
        status = WEFT_FAIL(WEFT_ERR_ARGUMENT, "rank 0 asks for %u workers, but rank %d for %u",
                           transports->job->w->workers, rank, card.head.workers);
    for (uint32_t i = 0; i < card.head.count && !status; i++) {
        const struct card_entry *entry = &card.entries[i];
        if (entry->facts.outcome == WEFT_OUTCOME_CANDIDATE)
            tally_add(tally, entry);
        if (entry->facts.index == NOT_OPEN || entry->facts.index + 1 != (int)transports->count)
            continue;
        decision->single |= !entry->facts.reopens;
        tally->last_is_unsure |= entry->facts.unsure;
        if (entry->facts.key_size > decision->key_size)
            decision->key_size = entry->facts.key_size;
        if (!*key && !(*key = strdup(entry->reach)))
            status = WEFT_FAIL_MEMORY("the ranks' reach keys");
    }
    free(card.bytes);
    return status;
}

/* Adds the outcome of each of a rank's conduits to the last error. */
static void describe(const struct transports *transports, int rank)
{
    struct card card;
    if (card_fetch(transports, rank, &card) != WEFT_OK)
        return;
    for (uint32_t i = 0; i < card.head.count; i++) {
        const struct card_entry *entry = &card.entries[i];
        if (entry->facts.index != NOT_OPEN)
            weft_error_format("%s\n  rank %d: %s: reaches %s", weft_last_error(), rank, entry->name,
                              entry->reach);
        else
            weft_error_format("%s\n  rank %d: %s: %s: %s", weft_last_error(), rank, entry->name,
                              weft_outcome_name(entry->facts.outcome), entry->reason);
    }
    if (!card.head.count)
        weft_error_format("%s\n  rank %d: no conduit is installed", weft_last_error(), rank);
    free(card.bytes);
}

/*
 * Whether the user named conduits and none is open. A job of one rank needs no conduit, but one
 * that the user names must work.
 */
static bool lacks_named(const struct transports *transports)
{
    bool named = false;
    const weft_component_t *component;
    for (size_t i = 0; (component = weft_framework_component(transports->job->framework, i)); i++) {
        if (weft_component_outcome(component) == WEFT_OUTCOME_SELECTED)
            return false;
        named |= weft_component_named(component);
    }
    return named;
}

static weft_status_t name_next(const struct transports *transports, struct reach_row *rows,
                               const struct tally *tally, struct decision *decision)
{
    int pair[2] = {0, 0};
    int size = transports->job->size;
    bool needed = size == 1 ? lacks_named(transports) : reach_find_gap(rows, size, pair);
    /* A pair that only unsure transports join can do without another, but would like one. */
    bool wanted = needed || (size > 1 && reach_find_gap(rows + size, size, pair));
    const struct candidate *best = wanted ? tally_best(tally) : NULL;
    if (best && transports->count < MAX_TRANSPORTS) {
        memcpy(decision->next, best->name, sizeof decision->next);
        decision->everyone = best->ranks == transports->job->size;
        decision->in_reserve = !needed;
        return WEFT_OK;
    }
    if (!needed)
        return WEFT_OK;
    if (transports->job->size == 1)
        weft_error_set("no conduit that was named can be used:");
    else
        weft_error_format("ranks %d and %d have no transport in common:", pair[0], pair[1]);
    describe(transports, pair[0]);
    if (transports->job->size > 1)
        describe(transports, pair[1]);
    return WEFT_ERR_UNREACHABLE;
}

static weft_status_t decide(const struct transports *transports, struct reach_row *rows,
                            char **keys, struct decision *decision)
{
    struct tally tally = {0};
    for (int rank = 0; rank < transports->job->size; rank++) {
        weft_status_t status = read_card(transports, rank, &tally, &keys[rank], decision);
        if (status)
            return status;
    }
    if (transports->count)
        decision->neighbours = reach_add(rows, transports->job->size, transports->count - 1, keys);
    if (transports->count && !tally.last_is_unsure)
        reach_add(rows + transports->job->size, transports->job->size, transports->count - 1, keys);
    return name_next(transports, rows, &tally, decision);
}

void decide_round(const struct transports *transports, struct reach_row **rows,
                  struct decision *decision)
{
    assert(transports->job->rank == 0);
    *decision = (struct decision){0};
    /* There are two tables of rows. The second leaves the unsure transports out. */
    size_t size = (size_t)transports->job->size;
    if (!*rows && (*rows = calloc(2 * size, sizeof **rows)))
        for (size_t i = 0; i < 2 * size; i++)
            (*rows)[i].rank = (int)(i % size);
    char **keys = calloc((size_t)transports->job->size, sizeof *keys);
    decision->status = *rows && keys ? decide(transports, *rows, keys, decision)
                                     : WEFT_FAIL_MEMORY("the table of ranks");
    if (decision->status)
        snprintf(decision->error, sizeof decision->error, "%s", weft_last_error());
    for (int rank = 0; keys && rank < transports->job->size; rank++)
        free(keys[rank]);
    free(keys);
}
