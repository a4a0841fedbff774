/* Arrivals: the receiver's checks, the call of the handler, and what a token tells. */
#include "contrib/am2/message.h"

#include <setjmp.h>
#include <string.h>

struct token current;

/* Every handler pays for a setjmp. The builtin is cheaper, but clang lacks it on some targets. */
#ifdef __x86_64__
static void *way_out[5];
#define MARK __builtin_setjmp
#define JUMP __builtin_longjmp
#else
static jmp_buf way_out;
#define MARK _setjmp
#define JUMP _longjmp
#endif

#define EACH_0(F)
#define EACH_1(F) EACH_0(F), F(0)
#define EACH_2(F) EACH_1(F), F(1)
#define EACH_3(F) EACH_2(F), F(2)
#define EACH_4(F) EACH_3(F), F(3)
#define EACH_5(F) EACH_4(F), F(4)
#define EACH_6(F) EACH_5(F), F(5)
#define EACH_7(F) EACH_6(F), F(6)
#define EACH_8(F) EACH_7(F), F(7)
#define EACH_9(F) EACH_8(F), F(8)
#define EACH_10(F) EACH_9(F), F(9)
#define EACH_11(F) EACH_10(F), F(10)
#define EACH_12(F) EACH_11(F), F(11)
#define EACH_13(F) EACH_12(F), F(12)
#define EACH_14(F) EACH_13(F), F(13)
#define EACH_15(F) EACH_14(F), F(14)
#define EACH_16(F) EACH_15(F), F(15)
#define TYPE(i) int
#define VALUE(i) (int)args[i]
#define CALL(n)                                                                                    \
    case n:                                                                                        \
        if (category == amx_Short)                                                                 \
            ((void (*)(void *EACH_##n(TYPE)))fn)(&current EACH_##n(VALUE));                        \
        else                                                                                       \
            ((void (*)(void *, void *, size_t EACH_##n(TYPE)))fn)(&current, data,                  \
                                                                  size EACH_##n(VALUE));           \
        break

static op_t opcode(const struct head *head)
{
    return (head->is_request ? AM_REQUEST_M : AM_REPLY_M) + (int)head->category;
}

INLINE void call(void (*fn)(void), unsigned category, const uint32_t *args, unsigned nargs,
                 void *data, size_t size)
{
    layer.place = IN_HANDLER;
    switch (nargs) {
        CALL(0);
        CALL(1);
        CALL(2);
        CALL(3);
        CALL(4);
        CALL(5);
        CALL(6);
        CALL(7);
        CALL(8);
        CALL(9);
        CALL(10);
        CALL(11);
        CALL(12);
        CALL(13);
        CALL(14);
        CALL(15);
        CALL(16);
    }
}

void handler_abandon(void)
{
    JUMP(way_out, 1);
}

OUT_OF_LINE void take_returned(ep_t ep)
{
    static const char *const causes[] = {
        [EBADTAG] = "EBADTAG: the endpoint does not accept the tag",
        [EBADHANDLER] = "EBADHANDLER: the handler is not set",
        [EBADSEGOFF] = "EBADSEGOFF: the endpoint has no segment",
        [EBADLENGTH] = "EBADLENGTH: the data ends outside the segment",
        [EBADENDPOINT] = "EBADENDPOINT: the endpoint is freed, or has not mapped the sender",
    };
    if (current.index < 0)
        return;
    ep->stats.ReturnedMessages++;
    if (!ep->handlers[0])
        AMX_FatalErr("rank %d returned a %s for handler %d, and handler 0 is not set: %s",
                     current.msg->source, current.head.is_request ? "request" : "reply",
                     current.head.handler, causes[current.head.refusal]);
    void (*fn)(void) = ep->handlers[0];
    layer.place = IN_HANDLER;
    ((void (*)(int, op_t, void *))fn)(current.head.refusal, opcode(&current.head), &current);
}

/* Stores a Long's data and points *data at it; or returns why not. */
static int store(ep_t ep, uint64_t offset, void **data, size_t size)
{
    uintptr_t room = UINTPTR_MAX - ep->segment;
    if (room > ep->segment_size)
        room = ep->segment_size;
    if (size && (!room || (!ep->segment && !offset)))
        return EBADSEGOFF;
    if (offset > room || size > room - offset)
        return EBADLENGTH;
    void *target = (void *)(ep->segment + (uintptr_t)offset);
    if (size)
        memcpy(target, *data, size);
    *data = target;
    return 0;
}

/* Why the endpoint does not take a request or reply, or 0 if it does. */
INLINE int judge(ep_t ep, struct head head, int index)
{
    if (UNLIKELY(index < 0))
        return EBADENDPOINT;
    if (UNLIKELY(ep->tag == AM_NONE || (ep->tag != head.tag && ep->tag != AM_ALL)))
        return EBADTAG;
    return UNLIKELY(!ep->handlers[head.handler]) ? EBADHANDLER : 0;
}

INLINE void run(ep_t ep, struct head head, unsigned category, const uint32_t *args, void *data,
                size_t size)
{
    (head.is_request ? ep->stats.RequestsReceived : ep->stats.RepliesReceived)[category]++;
    current.may_reply = head.is_request;
    call(ep->handlers[head.handler], category, args, head.nargs, data, size);
}

/* Runs a message of any category; or returns why not. */
static int take_data(ep_t ep, const weft_msg_t *msg)
{
    const struct head head = current.head;
    const uint32_t *words = words_of(msg);
    void *data = msg->data;
    size_t size = msg->nargs ? msg->size : 0;
    unsigned first = first_argument(head.category);
    uint32_t joined[MAX_WORDS];
    if (msg->nargs && first + head.nargs > WEFT_MAX_ARGS) {
        size -= (first + head.nargs - WEFT_MAX_ARGS) * sizeof *words;
        memcpy(joined, words, WEFT_MAX_ARGS * sizeof *words);
        memcpy(joined + WEFT_MAX_ARGS, (const uint8_t *)data + size, msg->size - size);
        words = joined;
    }
    if (head.category == amx_Long) {
        uint64_t offset;
        memcpy(&offset, words + HEAD_WORDS, sizeof offset);
        int refusal = store(ep, offset, &data, size);
        if (refusal)
            return refusal;
    }
    run(ep, head, head.category, words + first, data, size);
    return 0;
}

/* Takes any message, in a function of its own so that a Short's path saves no registers. */
OUT_OF_LINE void deliver_any(ep_t ep, const weft_msg_t *msg)
{
    current.index = -1;
    if (ep->bundle) {
        ep->bundle->arrived = true;
        current.index = translation_find(ep, (en_t){msg->source, current.head.source_serial});
    }
    if (current.head.refusal) {
        take_returned(ep);
        return;
    }
    int refusal = judge(ep, current.head, current.index);
    if (refusal || (refusal = take_data(ep, msg)))
        message_refuse(refusal);
}

/* This is apart from message_receive, in which MARK keeps every value out of the registers. */
OUT_OF_LINE void deliver(weft_msg_t *msg, ep_t ep)
{
    const uint32_t *words = words_of(msg);
    struct head head;
    memcpy(&head, words, sizeof head);
    memcpy(&current.head, words, sizeof head);
    current.ep = ep;
    current.msg = msg;
    int index = ep->bundle ? translation_recall(ep, (en_t){msg->source, head.source_serial}) : -1;
    if (UNLIKELY(head.refusal || head.category != amx_Short || judge(ep, head, index))) {
        deliver_any(ep, msg);
        return;
    }
    ep->bundle->arrived = true;
    current.index = index;
    run(ep, head, amx_Short, words + HEAD_WORDS, NULL, 0);
}

void message_receive(weft_msg_t *msg, void *user)
{
    if (UNLIKELY(layer.deaf))
        return;
    if (!MARK(way_out))
        deliver(msg, user);
    layer.place = IN_WEFT;
    current.may_reply = false;
    current.ep = NULL;
}

#define REQUIRE_TOKEN(token)                                                                       \
    REQUIRE((token) == &current && current.ep, AM_ERR_BAD_ARG,                                     \
            "that is not the token of a running handler")

int AM_GetSourceEndpoint(void *token, en_t *name)
{
    REQUIRE_TOKEN(token);
    REQUIRE_POINTER(name);
    *name = current.ep->table[current.index].name;
    return AM_OK;
}

int AM_GetDestEndpoint(void *token, ep_t *ep)
{
    REQUIRE_TOKEN(token);
    REQUIRE_POINTER(ep);
    *ep = current.ep;
    return AM_OK;
}

int AM_GetMsgTag(void *token, tag_t *tag)
{
    REQUIRE_TOKEN(token);
    REQUIRE_POINTER(tag);
    *tag = current.head.tag;
    return AM_OK;
}

int AMX_GetSourceId(void *token, int *index)
{
    REQUIRE_TOKEN(token);
    REQUIRE_POINTER(index);
    *index = current.index;
    return AM_OK;
}

int AMX_GetTokenInfo(void *token, handler_t *handler, amx_category_t *category, int *is_request)
{
    REQUIRE_TOKEN(token);
    REQUIRE_POINTER(handler && category && is_request);
    *handler = current.head.handler;
    *category = (amx_category_t)current.head.category;
    *is_request = current.head.is_request;
    return AM_OK;
}
