#include "tools/check/conduit/cases.h"

#define ROW(name_, run_, min_ranks_, summary_)                                                     \
    {                                                                                              \
        .name = (name_), .run = (run_), .min_ranks = (min_ranks_), .summary = (summary_)           \
    }

static const struct check_case cases[] = {
    ROW("served", case_served, 2, "the component serves every pair of ranks"),
    ROW("short", case_short, 2, "every handler and argument count, to all ranks and to oneself"),
    ROW("medium", case_medium, 2, "requests and replies of every awkward size"),
    ROW("long", case_long, 2, "Longs, packed and split: blocking, with handles, implicit"),
    ROW("long-attached", case_long_attached, 2, "the same, into attached memory"),
    ROW("order", case_order, 2, "a random mix of all kinds runs in order"),
    ROW("endpoints", case_endpoints, 2, "endpoints keep their traffic apart, up to the limit"),
    ROW("reply-rules", case_reply_rules, 2, "one reply, from the request's handler alone"),
    ROW("callbacks", case_callbacks, 2, "calls that would wait fail in a handler"),
    ROW("trace", case_trace, 2, "hooks run before and after each handler"),
    ROW("arguments", case_arguments, 2, "bad arguments give an error and change nothing"),
    ROW("refusals", case_refusals, 2, "bad requests come back to handler 0, with their credit"),
    ROW("refused-replies", case_refused_replies, 2, "so do bad replies"),
    ROW("refused-held", case_refused_held, 2, "so does what a destroyed endpoint held"),
    ROW("refused-default", case_refused_default, 2, "by default, a flush or finalize then fails"),
    ROW("more", case_more, 2, "what WEFT_MORE holds goes out with the next send or progress"),
    ROW("held", case_held, 2, "WEFT_TRY to a held endpoint, which stalls no other"),
    ROW("disable", case_disable, 2, "disabling holds requests and replies again"),
    ROW("queue", case_queue, 2, "requests from a handler queue in order, up to the cap"),
    ROW("flood", case_flood, 2, "all-to-all, with 64 KiB replies and the fewest credits"),
    ROW("loans", case_loans, 3, "a busy peer's window grows, and is later taken back"),
    ROW("statistics", case_statistics, 2, "messages and bytes are counted by kind and peer"),
    ROW("segments", case_segments, 2, "allocating, attaching, querying and releasing"),
    ROW("transfers", case_transfers, 2, "put and get, at any size and alignment, in every mode"),
    ROW("transfers-attached", case_transfers_attached, 2, "the same, in attached memory"),
    ROW("bounds", case_bounds, 2, "a transfer that leaves the segment moves nothing"),
    ROW("atomics", case_atomics, 2, "fetch-add, swap and compare-and-swap, under contention"),
    ROW("barrier", case_barrier, 2, "nobody leaves early"),
    ROW("broadcast", case_broadcast, 2, "from every root"),
    ROW("allgather", case_allgather, 2, "in place and not"),
    ROW("allreduce", case_allreduce, 2, "every operation on every type; the same bits for all"),
    ROW("rounds", case_rounds, 2, "each collective takes a logarithmic number of messages"),
    ROW("overlap", case_overlap, 2, "collectives in flight together, on a held endpoint"),
    ROW("mismatch", case_mismatch, 2, "collectives that disagree fail everywhere"),
    ROW("wait", case_wait, 2, "timeouts, and weft_wake from a thread or a signal handler"),
    ROW("descriptor", case_descriptor, 2, "weft_fd and weft_arm lose no wake-up"),
    ROW("threads", case_threads, 2, "several threads in one WEFT_THREAD_SAFE context"),
    ROW("progress-thread", case_progress_thread, 2, "peers are served while the program computes"),
    ROW("contexts", case_contexts, 2, "two contexts in a process are independent"),
    ROW("finalize", case_finalize, 2, "finalize delivers what is queued"),
    ROW("drop", case_drop, 2, "a dropped peer is lost once, and the others carry on"),
    {"huge", case_huge, "a put, a get and a Long of over 4 GiB; needs 9 GiB", 2, true},
    {0},
};

const struct check_suite check_conduit = {.framework = "conduit", .ranks = 3, .cases = cases};
