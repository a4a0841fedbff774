/*
 * What the files of the library share. AM-2's calls take no context, so the state is global.
 *
 * Every endpoint has a Weft endpoint, its carrier, which is enabled only while its bundle is being
 * served. The endpoints that one collective call made share a serial number, and their carriers
 * talk to each other. A message travels on the carrier with its destination's serial.
 */
#ifndef CONTRIB_AM2_LAYER_H
#define CONTRIB_AM2_LAYER_H

#include "contrib/am2/ammpi_spmd.h"

#include <weft/weft.h>

#include <signal.h>
#include <string.h>

struct amx_bundle {
    eb_t next;
    int mask;
    bool arrived; /* a message came since the last poll, wait or barrier */
};

struct translation {
    en_t name; /* its serial is 0 if the entry is free */
    tag_t tag;
};

struct amx_endpoint {
    weft_ep_t *carrier;
    eb_t bundle; /* NULL once freed: it then refuses everything, until all ranks have freed it */
    ep_t next;
    uint32_t serial;
    bool frozen;
    tag_t tag;
    struct translation *table;
    int table_size;
    int *last_index; /* by rank: where in the table its last message's source was */
    uintptr_t segment;
    uintptr_t segment_size;
    amx_stats_t stats;
    amx_handler_fn_t handlers[AM_MaxNumHandlers()];
};

#define INLINE static inline __attribute__((always_inline))
#define OUT_OF_LINE static __attribute__((noinline))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* Whose code is running. An exit from a signal handler needs this to know what is safe. */
enum place {
    IN_PROGRAM,
    IN_WEFT,
    IN_HANDLER
};

#pragma GCC visibility push(hidden)

extern struct layer {
    weft_t *w;          /* from the first AM_Init until the process ends */
    weft_ep_t *control; /* for collectives and exit notices; always enabled */
    int rank;
    int size;
    unsigned inits;
    uint32_t last_serial;
    uint32_t collectives; /* that this rank has finished */
    eb_t bundles;
    eb_t served;
    ep_t endpoints; /* in the same order on every rank */
    volatile sig_atomic_t place;
    bool ending; /* some rank has asked for the end of the job */
    bool deaf;   /* this rank is leaving, and drops what arrives */
} layer;

/* error.c. Says why, if the program wants that. */
void explain(const char *call, const char *format, ...) WEFT_PRINTF(2) __attribute__((cold));
#define FAIL_IN(call, code, ...) (explain(call, __VA_ARGS__), (code))
#define FAIL(code, ...) FAIL_IN(__func__, code, __VA_ARGS__)

#define REQUIRE(condition, code, ...)                                                              \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return FAIL(code, __VA_ARGS__);                                                        \
    } while (0)
#define REQUIRE_INIT() REQUIRE(layer.inits, AM_ERR_NOT_INIT, "AM_Init has not been called")
#define REQUIRE_POINTER(pointer) REQUIRE(pointer, AM_ERR_BAD_ARG, "a pointer is NULL")
#define REQUIRE_NO_HANDLER()                                                                       \
    REQUIRE(layer.place == IN_PROGRAM, AM_ERR_RESOURCE, "a handler may not call this")
#define REQUIRE_ENDPOINT(ep)                                                                       \
    REQUIRE_INIT();                                                                                \
    REQUIRE((ep) && (ep)->bundle, AM_ERR_BAD_ARG, "the endpoint is NULL or freed")
#define REQUIRE_BUNDLE(eb)                                                                         \
    REQUIRE_INIT();                                                                                \
    REQUIRE((eb) && bundle_exists(eb), AM_ERR_BAD_ARG, "the bundle is NULL or freed")

/* Makes a call into Weft, from the program or a handler, and yields its status. */
#define CALL_WEFT(call)                                                                            \
    __extension__({                                                                                \
        sig_atomic_t caller_ = layer.place;                                                        \
        layer.place = IN_WEFT;                                                                     \
        weft_status_t status_ = (call);                                                            \
        layer.place = caller_;                                                                     \
        status_;                                                                                   \
    })

/* job.c. AM_Init, for a program that wants `depth` requests in flight to each peer. */
int job_init(int depth);
/* Finishes the collective on layer.control whose start gave `status` and *op. */
weft_status_t job_await(weft_status_t status, weft_op_t **op);
/* Sleeps until something happens, or it is time to look at an exit notice. */
weft_status_t job_wait(void);

/* bundle.c */
bool bundle_exists(eb_t eb);
/* From now on only this bundle's handlers run; none if it is NULL. */
void bundle_serve(eb_t eb);

/* endpoint.c. Returns NULL if every rank has freed the endpoint. */
ep_t endpoint_find(uint32_t serial);
/* Enables or disables the carrier, after a change to anything that decides which. */
void endpoint_review(ep_t ep);
void endpoint_free(ep_t ep);

/* translation.c */
bool translation_init(ep_t ep);
int translation_search(ep_t ep, en_t name) __attribute__((cold));

/* The index of a name if it was its rank's last to be found, or else -1. */
INLINE int translation_recall(ep_t ep, en_t name)
{
    int last = ep->last_index[name.amx_rank];
    return memcmp(&ep->table[last].name, &name, sizeof name) == 0 ? last : -1;
}

/* The index of a name, or -1. */
INLINE int translation_find(ep_t ep, en_t name)
{
    int last = translation_recall(ep, name);
    return last >= 0 ? last : translation_search(ep, name);
}

/* exit.c */
weft_status_t exit_init(void);
/* The loss callback. It must be set before the first wait, or a loss there would be missed. */
weft_peer_lost_fn exit_on_lost;
/* Takes what only an SPMD program needs for its exit. */
void exit_prepare(void);
/* Leaves the job if that is due. The program calls it, where layer.ending is set. */
void exit_if_due(void);
/* Whether the rank that asked for the end had finished the collective that this one is in. */
bool exit_follows_collective(void);
/* fflush(NULL), with signals held back. */
void exit_flush_stdio(void);

/* receive.c. Leaves the running handler as if it had returned. */
void handler_abandon(void) __attribute__((noreturn));

#pragma GCC visibility pop

#endif
