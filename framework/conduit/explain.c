/* Telling users which conduit serves a peer, and why no other does. */
#include "framework/conduit/card.h"
#include "framework/conduit/peer.h"
#include "util/log.h"

#include <stdlib.h>
#include <string.h>

static bool was_usable(weft_outcome_t outcome)
{
    return outcome <= WEFT_OUTCOME_UNNEEDED;
}

static void explain_loser(FILE *out, const struct card_entry *here, const struct card_entry *there,
                          const char *winner)
{
    fprintf(out, "  %s: ", here->name);
    if (!was_usable(here->facts.outcome))
        fprintf(out, "%s: %s\n", weft_outcome_name(here->facts.outcome), here->reason);
    else if (!there)
        fputs("not installed on the peer\n", out);
    else if (!was_usable(there->facts.outcome))
        fprintf(out, "%s on the peer: %s\n", weft_outcome_name(there->facts.outcome),
                there->reason);
    else if (strcmp(here->reach, there->reach) != 0)
        fprintf(out, "reaches %s from here, but %s from the peer\n", here->reach, there->reach);
    else if (here->facts.outcome == WEFT_OUTCOME_UNNEEDED)
        fprintf(out, "unneeded: %s\n", here->reason);
    else
        fprintf(out, "unneeded: its priority is %d, and %s comes first\n", here->facts.priority,
                winner);
}

static weft_status_t explain_cards(const struct conduits *all, const struct card *mine,
                                   const struct card *theirs, FILE *out)
{
    const struct card_entry *chosen = card_choose(all, theirs);
    if (!chosen)
        return WEFT_FAIL(WEFT_ERR_UNREACHABLE, "no conduit reaches the peer");
    fprintf(out, "%s (priority %d), which reaches %s\n", chosen->name,
            weft_component_priority(all->transports[chosen->facts.index].conduit.component),
            chosen->reach);
    for (uint32_t i = 0; i < mine->head.count; i++) {
        const struct card_entry *here = &mine->entries[i];
        if (strcmp(here->name, chosen->name) != 0)
            explain_loser(out, here, card_find(theirs, here->name), chosen->name);
    }
    return WEFT_OK;
}

static weft_status_t explain_peer(const struct conduits *all, int rank, FILE *out)
{
    if (rank == all->rank) {
        fputs("self, as a rank needs no conduit to reach itself\n", out);
        return WEFT_OK;
    }
    struct card mine;
    struct card theirs;
    weft_status_t status = card_fetch(all, all->rank, &mine);
    if (status)
        return status;
    status = card_fetch(all, rank, &theirs);
    if (!status) {
        status = explain_cards(all, &mine, &theirs, out);
        free(theirs.bytes);
    }
    free(mine.bytes);
    return status;
}

/* The lines, after `lead`, in memory from malloc. */
static weft_status_t explain(const struct conduits *all, int rank, const char *lead, char **text)
{
    char *made = NULL;
    size_t size;
    FILE *out = open_memstream(&made, &size);
    if (!out)
        return WEFT_FAIL_MEMORY("an explanation");
    fputs(lead, out);
    weft_status_t status = explain_peer(all, rank, out);
    if (all->peers[rank] && all->peers[rank]->loss)
        fprintf(out, "  the peer is lost: %s\n", all->peers[rank]->loss);
    if ((fclose(out) != 0 || !made) && !status)
        status = WEFT_FAIL_MEMORY("an explanation");
    if (status)
        free(made);
    else
        *text = made;
    return status;
}

static weft_status_t check(const weft_t *w, int rank, const void *result)
{
    if (!w || !result)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "the context or the pointer for the result is NULL");
    return peer_check_rank(w->conduits, rank);
}

weft_status_t weft_peer_explain(weft_t *w, int rank, char **text)
{
    weft_status_t status = check(w, rank, text);
    if (status)
        return status;
    LOOP_LOCKED(w->loop);
    char lead[64];
    snprintf(lead, sizeof lead, "rank %d is served by ", rank);
    return explain(w->conduits, rank, lead, text);
}

weft_status_t weft_peer_conduit(weft_t *w, int rank, const char **name)
{
    weft_status_t status = check(w, rank, name);
    if (status)
        return status;
    LOOP_LOCKED(w->loop);
    const struct conduits *all = w->conduits;
    if (rank == all->rank) {
        *name = "self";
        return WEFT_OK;
    }
    struct card card;
    status = card_fetch(all, rank, &card);
    if (status)
        return status;
    const struct card_entry *chosen = card_choose(all, &card);
    if (chosen)
        *name = weft_component_name(all->transports[chosen->facts.index].conduit.component);
    free(card.bytes);
    return chosen ? WEFT_OK : WEFT_FAIL(WEFT_ERR_UNREACHABLE, "no conduit reaches rank %d", rank);
}

static void print_run(const struct conduits *all, int first, int last, char *text)
{
    char *rest = NULL;
    const char *line = strtok_r(text, "\n", &rest);
    if (first == last)
        log_line("weft: rank %d: rank %d is served by %s", all->rank, first, line);
    else
        log_line("weft: rank %d: ranks %d-%d are served by %s", all->rank, first, last, line);
    while ((line = strtok_r(NULL, "\n", &rest)))
        log_line("weft: rank %d: %s", all->rank, line);
}

/* Neighbouring ranks with the same story are told once. */
void conduit_report(weft_t *w)
{
    const struct conduits *all = w->conduits;
    char *run = NULL;
    int first = 0;
    for (int rank = 0; all->config->report && rank <= all->size; rank++) {
        char *text = NULL;
        if (rank < all->size && (rank != all->rank || all->size == 1) &&
            explain(all, rank, "", &text) != WEFT_OK)
            log_line("weft: rank %d: cannot explain rank %d: %s", all->rank, rank,
                     weft_last_error());
        if (run && text && strcmp(run, text) == 0) {
            free(text);
            continue;
        }
        if (run)
            print_run(all, first, rank - 1, run);
        free(run);
        run = text;
        first = rank;
    }
    free(run);
}
