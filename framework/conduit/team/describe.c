#include "framework/conduit/team/describe.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define CALL_TEXT_SIZE 200
#define NAME_OF(names, index) ((index) < sizeof(names) / sizeof *(names) ? (names)[index] : "?")

static const char *const calls[CALLS] = {
    [CALL_BARRIER] = "weft_barrier",
    [CALL_BROADCAST] = "weft_broadcast",
    [CALL_GATHER] = "weft_gather",
    [CALL_SCATTER] = "weft_scatter",
    [CALL_ALLGATHER] = "weft_allgather",
    [CALL_ALLGATHERV] = "weft_allgatherv",
    [CALL_ALLTOALL] = "weft_alltoall",
    [CALL_ALLTOALLV] = "weft_alltoallv",
    [CALL_ALLREDUCE] = "weft_allreduce",
    [CALL_REDUCE] = "weft_reduce",
    [CALL_REDUCE_SCATTER] = "weft_reduce_scatter",
    [CALL_SCAN] = "weft_scan",
    [CALL_EXSCAN] = "weft_exscan",
    [CALL_QUIESCE] = "weft_quiesce",
    [CALL_EP_CREATE] = "weft_ep_create",
    [CALL_EP_SPLIT] = "weft_ep_split",
    [CALL_EP_SUBSET] = "weft_ep_subset",
    [CALL_EP_SHRINK] = "weft_ep_shrink",
    [CALL_EP_AGREE] = "weft_ep_agree",
    [CALL_EP_DESTROY] = "weft_ep_destroy",
    [CALL_SEGMENT_ALLOC] = "weft_segment_alloc",
    [CALL_SEGMENT_RELEASE] = "weft_segment_release",
    [CALL_SEGMENT_ADD] = "weft_segment_add",
    [CALL_SEGMENT_REMOVE] = "weft_segment_remove",
    [CALL_FINALIZE] = "weft_finalize",
    [CALL_EARLIER] = "another collective",
};

const char *describe_call_name(unsigned call)
{
    return NAME_OF(calls, call);
}

static void describe_reduction(char *text, size_t room, unsigned reduction)
{
    static const char *const numbers[] = {"int32",  "uint32", "int64",       "uint64",
                                          "double", "float",  "long double", "int8",
                                          "uint8",  "int16",  "uint16"};
    static const char *const operations[] = {"sum", "min", "max", "and", "or", "xor", "product"};
    if (reduction & WIRE_REDUCTION_DEFINED)
        snprintf(text, room, "%s function of %u-byte elements, ",
                 reduction & WIRE_REDUCTION_COMMUTES ? "commutative" : "ordered",
                 reduction % WIRE_REDUCTION_COMMUTES);
    else
        snprintf(text, room, "%s of %s, ", NAME_OF(operations, reduction >> 8),
                 NAME_OF(numbers, reduction & 0xFF));
}

static void describe_arguments(char *text, size_t room, const struct wire_collective *collective)
{
    const unsigned call = collective->call;
    *text = '\0';
    if (call == CALL_BARRIER || call == CALL_ALLGATHERV || call == CALL_ALLTOALLV ||
        call > CALL_EXSCAN)
        return;
    char reduction[64] = "";
    char root[32] = "";
    if (call >= CALL_ALLREDUCE)
        describe_reduction(reduction, sizeof reduction, collective->reduction);
    if (call <= CALL_SCATTER || call == CALL_REDUCE)
        snprintf(root, sizeof root, " %s root %" PRIu32,
                 call == CALL_GATHER || call == CALL_REDUCE ? "to" : "from", collective->root);
    snprintf(text, room, " (%s%" PRIu64 " bytes%s)", reduction, collective->size, root);
}

static const char *describe_call(char text[CALL_TEXT_SIZE], const struct wire_party *party)
{
    char arguments[128];
    describe_arguments(arguments, sizeof arguments, &party->collective);
    const char *name = describe_call_name(party->collective.call);
    /* Endpoint 0 carries the calls on the context. */
    if (party->endpoint)
        snprintf(text, CALL_TEXT_SIZE, "%s%s on endpoint %" PRIu32, name, arguments,
                 party->endpoint);
    else
        snprintf(text, CALL_TEXT_SIZE, "%s", name);
    return text;
}

/* Says how two calls differ, if their descriptions are the same. */
static const char *hidden_difference(unsigned call)
{
    bool shows_all = call <= CALL_EXSCAN && call != CALL_ALLGATHERV && call != CALL_ALLTOALLV;
    return shows_all ? ", and their coll component planned steps that do not match"
                     : " with other sizes";
}

weft_status_t describe_mismatch(const struct wire_mismatch *mismatch)
{
    char first[CALL_TEXT_SIZE];
    char second[CALL_TEXT_SIZE];
    describe_call(first, &mismatch->first);
    describe_call(second, &mismatch->second);
    if (mismatch->conflict == CONFLICT_PLACE)
        return WEFT_FAIL(
            WEFT_ERR_ARGUMENT,
            "ranks made different collective calls: rank %" PRIu32 " called %s where rank %" PRIu32
            " called %s%s",
            mismatch->first.rank, first, mismatch->second.rank, second,
            strcmp(first, second) == 0 ? hidden_difference(mismatch->first.collective.call) : "");
    return WEFT_FAIL(WEFT_ERR_ARGUMENT,
                     "ranks made different collective calls: rank %" PRIu32
                     " waits in %s for rank %" PRIu32 ", which never began that and is in %s",
                     mismatch->first.rank, first, mismatch->second.rank, second);
}
