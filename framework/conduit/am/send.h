/* What requests and replies share on the sending side. */
#ifndef FRAMEWORK_CONDUIT_AM_SEND_H
#define FRAMEWORK_CONDUIT_AM_SEND_H

#include "framework/conduit/rma/segment.h"

#include <string.h>

/* The arguments of a send. */
struct am {
    unsigned id;
    unsigned nargs;
    const uint32_t *args;
    const void *data;
    size_t size;
    size_t offset;
    bool is_long;
    struct place place; /* of a Long, once segment_locate has found it */
};

struct am_head {
    struct wire_long place;
    uint32_t args[WEFT_MAX_ARGS];
};

/*
 * Whether a Short or Medium is valid, and can be sent from the caller's own arrays. With data, an
 * odd count of arguments cannot be, because padding must follow them.
 */
static inline bool am_is_plain(unsigned id, const uint32_t *args, unsigned nargs, const void *data,
                               size_t size)
{
    return LIKELY(id - 1 < WEFT_MAX_HANDLER) &&
           (LIKELY(!nargs) ? LIKELY(data) || !size
                           : nargs <= WEFT_MAX_ARGS && args && (!size || (data && nargs % 2 == 0)));
}

static inline weft_status_t am_check(const struct am *am, size_t max_size)
{
    if (am->id - 1 >= WEFT_MAX_HANDLER)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "handler %u is not between 1 and %d", am->id,
                         WEFT_MAX_HANDLER);
    if (am->nargs > WEFT_MAX_ARGS)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "%u arguments are more than the %d allowed", am->nargs,
                         WEFT_MAX_ARGS);
    if ((am->nargs && !am->args) || (am->size && !am->data))
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "the %s NULL",
                         am->size && !am->data ? "data is" : "arguments are");
    if (am->size > max_size)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "%zu bytes are more than the %zu of a Medium or reply",
                         am->size, max_size);
    return WEFT_OK;
}

static inline weft_kind_t am_kind(const struct am *am)
{
    return am->is_long ? WEFT_KIND_LONG : KIND_OF_SIZE(am->size);
}

static inline bool am_is_packed(const struct channel *channel, const struct am *am)
{
    return am->size <= endpoint_job(channel->ep)->config->packed_size;
}

/* Whether a Long's data is to be copied straight into its target's segment. */
static inline bool am_is_mapped(const struct channel *channel, const struct am *am)
{
    return am->place.mapped && !am_is_packed(channel, am);
}

/* Copies a Long's data there. That cannot be undone, so it follows every step that can fail. */
static inline void am_copy_into_place(const struct am *am)
{
    atomic_thread_fence(memory_order_release);
    memmove(am->place.mapped, am->data, am->size);
}

/* Lays a message out, with its data as the body if its type has one. Its head is in `head`. */
static inline struct message am_message(const weft_ep_t *ep, const struct am *am, uint64_t header,
                                        struct am_head *head)
{
    if (am->is_long)
        head->place =
            (struct wire_long){am->offset, am->size, am->place.region->serial, ep->segment->moves};
    if (am->nargs)
        memcpy(head->args, am->args, am->nargs * sizeof *am->args);
    if (am->nargs % 2)
        head->args[am->nargs] = 0;
    size_t skipped = am->is_long ? 0 : sizeof head->place;
    return (struct message){
        .header = header | wire_am(am->id, am->nargs),
        .head = (const uint8_t *)head + skipped,
        .head_size = sizeof head->place + wire_args_size(am->nargs) - skipped,
        .body = am->data,
        .size = wire_carries_data(wire_type(header)) ? am->size : 0,
    };
}

#endif
