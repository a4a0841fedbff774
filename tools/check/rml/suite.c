#include "tools/check/rml/cases.h"

static const struct check_case cases[] = {
    {"sizes", rml_sizes, "messages of every awkward size, to all and to oneself", 2, false},
    {"unexpected", rml_unexpected, "early messages are kept in order, by tag and sender", 2, false},
    {"receives", rml_receives, "the oldest receive wins; persistence and cancel", 2, false},
    {"callbacks", rml_callbacks, "callbacks that send and post again never nest", 2, false},
    {"borrowed", rml_borrowed, "a queued message outlives the bytes that it borrowed", 2, false},
    {"broadcast", rml_broadcast, "from every rank, in order with other messages", 2, false},
    {"held-back", rml_held_back, "past the cap a sender waits, and nothing is lost", 2, false},
    {"limits", rml_limits, "bad arguments and oversized messages are refused", 2, false},
    {"threads", rml_threads, "several threads send and wait in one context", 2, false},
    {"finalize", rml_finalize, "finalize delivers what is queued, and the answers", 2, false},
    {"ping", rml_ping, "a rank answers only while it is inside Weft", 2, false},
    {"uris", rml_uris, "contact URIs are read, dropped and set again", 2, false},
    {"purge", rml_purge, "exactly the messages to or through a purged rank fail", 3, false},
    {"relay-holds", rml_relay_holds, "a relay waits until its next hop is known", 3, false},
    {"lost", rml_lost, "a lost rank fails what is pending, and is one exception", 2, false},
    {"clients", rml_clients, "a late client reaches every rank, and its leaving is told", 2, false},
    {0},
};

const struct check_suite check_rml = {.framework = "rml", .ranks = 3, .cases = cases};
