/* Requests, replies and refusals on their way out. */
#include "contrib/am2/message.h"

#include <stdlib.h>
#include <string.h>

/* One call's parameters. What takes them is inlined, so that a Short pays nothing for data. */
struct send {
    amx_category_t category;
    int handler;
    unsigned nargs;
    uintptr_t offset;
    const void *src;
    size_t size;
};

OUT_OF_LINE weft_status_t carry_on_twin(en_t to, const uint32_t *words, unsigned count,
                                        const void *data, size_t size)
{
    ep_t twin = endpoint_find(to.amx_serial);
    if (!twin)
        return WEFT_FAIL(WEFT_ERR_NOT_FOUND, "the destination has been freed");
    return CALL_WEFT(
        weft_am_request(twin->carrier, to.amx_rank, MESSAGE_HANDLER, words, count, data, size, 0));
}

/* Sends as the Weft reply to `request` if there is one, and otherwise as a Weft request. */
INLINE weft_status_t carry(ep_t from, en_t to, weft_msg_t *request, const uint32_t *words,
                           unsigned count, const void *data, size_t size)
{
    if (UNLIKELY(to.amx_serial != from->serial))
        return carry_on_twin(to, words, count, data, size);
    if (request)
        return CALL_WEFT(weft_am_reply(request, MESSAGE_HANDLER, words, count, data, size, 0));
    return CALL_WEFT(
        weft_am_request(from->carrier, to.amx_rank, MESSAGE_HANDLER, words, count, data, size, 0));
}

OUT_OF_LINE weft_status_t carry_spilling(ep_t from, en_t to, weft_msg_t *request,
                                         const uint32_t *words, unsigned count, const void *data,
                                         size_t size)
{
    size_t spilt = (count - WEFT_MAX_ARGS) * sizeof *words;
    uint8_t *joined = malloc(size + spilt);
    if (!joined)
        return WEFT_FAIL_MEMORY("a message");
    memcpy(joined, data, size);
    memcpy(joined + size, words + WEFT_MAX_ARGS, spilt);
    weft_status_t status = carry(from, to, request, words, WEFT_MAX_ARGS, joined, size + spilt);
    free(joined);
    return status;
}

/* Writes the head with one store, as the transport's single load would stall on several. */
INLINE void put_head(union words *words, struct head head)
{
    typedef uint64_t whole_t __attribute__((vector_size(sizeof head)));
    union {
        struct head head;
        uint64_t halves[2];
    } parts = {head};
    whole_t whole = {parts.halves[0], parts.halves[1]};
    memcpy(words, &whole, sizeof whole);
}

INLINE int transmit(ep_t ep, int index, bool is_reply, const struct send *send, va_list args)
{
    const char *call = is_reply ? "AM_Reply" : "AM_Request";
    if (send->handler < 1 || send->handler >= AM_MaxNumHandlers())
        return FAIL_IN(call, AM_ERR_BAD_ARG, "handler %d is not between 1 and 255", send->handler);
    if (send->nargs > AM_MaxShort() || (unsigned)send->category >= amx_NumCategories)
        return FAIL_IN(call, AM_ERR_BAD_ARG, "there is no such form of message");
    if (send->size > AM_MaxMedium())
        return FAIL_IN(call, AM_ERR_BAD_ARG, "%zu bytes are more than 65000", send->size);
    if (send->size && !send->src)
        return FAIL_IN(call, AM_ERR_BAD_ARG, "the data is NULL");

    const struct translation *to = &ep->table[index];
    union words words;
    struct head head = {
        .tag = to->tag,
        .source_serial = ep->serial,
        .handler = (handler_t)send->handler,
        .nargs = (uint8_t)send->nargs,
        .category = send->category & 3U,
        .is_request = !is_reply,
    };
    put_head(&words, head);
    if (send->category == amx_Long)
        words.offset = send->offset;
    unsigned count = first_argument(send->category);
    for (unsigned i = 0; i < send->nargs; i++)
        words.all[count++] = (uint32_t)va_arg(args, int32_t);
    /* Weft's fast path takes data only after an even number of words. */
    if (send->size && count % 2 && count < WEFT_MAX_ARGS)
        words.all[count++] = 0;

    weft_msg_t *request = is_reply ? current.msg : NULL;
    weft_status_t status;
    if (!send->size)
        status = carry(ep, to->name, request, NULL, 0, words.all, count * sizeof *words.all);
    else if (count <= WEFT_MAX_ARGS)
        status = carry(ep, to->name, request, words.all, count, send->src, send->size);
    else
        status = carry_spilling(ep, to->name, request, words.all, count, send->src, send->size);
    if (status) {
        bool is_gone = status == WEFT_ERR_PEER_LOST || status == WEFT_ERR_NOT_FOUND;
        return FAIL_IN(call, is_gone ? AM_ERR_NOT_SENT : AM_ERR_RESOURCE, "%s", weft_last_error());
    }
    amx_stats_t *stats = &ep->stats;
    (is_reply ? stats->RepliesSent : stats->RequestsSent)[send->category]++;
    (is_reply ? stats->ReplyDataBytesSent : stats->RequestDataBytesSent)[send->category] +=
        send->nargs * sizeof(int32_t) + send->size;
    stats->TotalBytesSent += count * sizeof(uint32_t) + send->size;
    return AM_OK;
}

INLINE int send_request(ep_t ep, int dest, const struct send *send, va_list args)
{
    static const char call[] = "AM_Request";
    if (!layer.inits)
        return FAIL_IN(call, AM_ERR_NOT_INIT, "AM_Init has not been called");
    if (!ep || !ep->bundle)
        return FAIL_IN(call, AM_ERR_BAD_ARG, "the endpoint is NULL or freed");
    if (dest < 0 || dest >= ep->table_size || !ep->table[dest].name.amx_serial)
        return FAIL_IN(call, AM_ERR_BAD_ARG, "index %d is not mapped", dest);
    if (!ep->frozen)
        return FAIL_IN(call, AM_ERR_NOT_INIT, "AM_SetExpectedResources has not been called");
    bool in_program = layer.place == IN_PROGRAM;
    if (UNLIKELY(in_program && ep->bundle != layer.served))
        bundle_serve(ep->bundle);

    int result = transmit(ep, dest, false, send, args);
    if (UNLIKELY(in_program && !result && ep->table[dest].name.amx_rank == layer.rank)) {
        /* AMMPI runs such a request, and then its reply, inside the send. */
        CALL_WEFT(weft_progress(layer.w));
        CALL_WEFT(weft_progress(layer.w));
    }
    if (UNLIKELY(in_program && layer.ending))
        exit_if_due();
    return result;
}

INLINE int send_reply(void *token, const struct send *send, va_list args)
{
    static const char call[] = "AM_Reply";
    if (token != &current)
        return FAIL_IN(call, AM_ERR_BAD_ARG, "that is not a token");
    if (!current.may_reply)
        return FAIL_IN(call, AM_ERR_RESOURCE, "only a request's handler may reply, and only once");
    int result = transmit(current.ep, current.index, true, send, args);
    current.may_reply = result != AM_OK;
    return result;
}

int AMX_RequestShort(unsigned nargs, ep_t ep, int dest, int handler, ...)
{
    va_list args;
    va_start(args, handler);
    int result =
        send_request(ep, dest, &(struct send){amx_Short, handler, nargs, 0, NULL, 0}, args);
    va_end(args);
    return result;
}

int AMX_RequestData(unsigned nargs, ep_t ep, int dest, amx_category_t category, uintptr_t offset,
                    int handler, const void *src, size_t size, ...)
{
    va_list args;
    va_start(args, size);
    int result =
        send_request(ep, dest, &(struct send){category, handler, nargs, offset, src, size}, args);
    va_end(args);
    return result;
}

int AMX_ReplyShort(unsigned nargs, void *token, int handler, ...)
{
    va_list args;
    va_start(args, handler);
    int result = send_reply(token, &(struct send){amx_Short, handler, nargs, 0, NULL, 0}, args);
    va_end(args);
    return result;
}

int AMX_ReplyData(unsigned nargs, void *token, amx_category_t category, uintptr_t offset,
                  int handler, const void *src, size_t size, ...)
{
    va_list args;
    va_start(args, size);
    int result =
        send_reply(token, &(struct send){category, handler, nargs, offset, src, size}, args);
    va_end(args);
    return result;
}

void message_refuse(int refusal)
{
    en_t to = {current.msg->source, current.head.source_serial};
    union words words = {.head = current.head};
    words.head.source_serial = current.ep->serial;
    words.head.refusal = (uint8_t)refusal;
    weft_msg_t *request = current.msg->is_request ? current.msg : NULL;
    weft_status_t status = carry(current.ep, to, request, NULL, 0, &words.head, sizeof words.head);
    if (status && status != WEFT_ERR_PEER_LOST && status != WEFT_ERR_NOT_FOUND)
        AMX_FatalErr("cannot return a refused message: %s", weft_last_error());
}
