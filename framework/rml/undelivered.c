/*
 * A send without a callback returns before its message is confirmed. If the addressee is then lost,
 * and nothing tells the program so, finalize does. It also tells of a message that a callback sent
 * after the last flush, which has no time left to be confirmed.
 */
#include "framework/conduit/conduit.h"
#include "framework/rml/state.h"

void undelivered_add(const struct rml_peer *peer, const char *cause)
{
    struct undelivered *undelivered = &peer->rml->undelivered;
    if (peer->reported)
        return;
    if (!undelivered->first_cause || !nameset_has(&undelivered->addressees, undelivered->first)) {
        undelivered->first = peer->name;
        undelivered->first_cause = cause;
    }
    if (!nameset_add(&undelivered->addressees, peer->name))
        undelivered->incomplete = true;
}

weft_status_t undelivered_report(struct rml *rml, weft_name_t pattern, weft_status_t status)
{
    if (status != WEFT_ERR_PEER_LOST)
        return status;
    nameset_remove(&rml->undelivered.addressees, pattern);
    /* Mark the peers whose messages dispatch has yet to fail, so that they are not added later. */
    LIST_EACH (node, &rml->leaving) {
        struct rml_peer *peer = CONTAINER_OF(node, struct rml_peer, node);
        peer->reported |= weft_name_matches(pattern, peer->name);
    }
    struct rml_peer *named = rml_peer_find(rml, pattern);
    if (named && named->lost_by_conduit)
        named->reported = true;
    return status;
}

void rml_loss_reported(weft_t *w, weft_name_t name)
{
    undelivered_report(w->rml, name, WEFT_ERR_PEER_LOST);
}

weft_status_t rml_check_delivered(weft_t *w)
{
    struct undelivered *undelivered = &w->rml->undelivered;
    const int *told;
    for (int i = conduit_losses_told(w, &told); i-- > 0;)
        nameset_remove(&undelivered->addressees, weft_rml_name(w, told[i]));
    weft_name_t name = undelivered->first;
    size_t count = nameset_count(&undelivered->addressees, &name);
    if (!count && !undelivered->incomplete)
        return WEFT_OK;
    const char *cause = "the addressee is gone";
    if (!count || nameset_has(&undelivered->addressees, undelivered->first)) {
        name = undelivered->first;
        cause = undelivered->first_cause;
    }
    return WEFT_FAIL(WEFT_ERR_PEER_LOST, "control messages to %s%s may be lost: %s",
                     NAME_TEXT(name), count > 1 ? " and others" : "", cause);
}
