/*
 * A message is one Weft Medium. Its words (a head, a Long's offset, the arguments) go as Weft's
 * arguments, and any that do not fit follow the payload. Without a payload they all go as Weft's
 * data, which is its quickest form. A Long does not use a Weft segment, as its
 * source and tag must be checked before a byte is stored.
 */
#ifndef CONTRIB_AM2_MESSAGE_H
#define CONTRIB_AM2_MESSAGE_H

#include "contrib/am2/layer.h"

#define MESSAGE_HANDLER 1 /* the one Weft handler of a carrier */

struct head {
    tag_t tag;
    uint32_t source_serial;
    unsigned handler : 8;
    unsigned nargs : 8;
    unsigned category : 2;
    unsigned is_request : 1;
    unsigned refusal : 13; /* if not 0, the message is a refusal, and has only its head */
};

#define HEAD_WORDS 4U
#define OFFSET_WORDS 2U
#define MAX_WORDS (HEAD_WORDS + OFFSET_WORDS + AM_MaxShort())

union words {
    struct {
        struct head head;
        uint64_t offset;
    };
    uint32_t all[MAX_WORDS];
};

_Static_assert(sizeof(struct head) == HEAD_WORDS * sizeof(uint32_t), "the head has no padding");
_Static_assert(AM_MaxMedium() + sizeof(union words) <= WEFT_MAX_MEDIUM, "a message fits");

static inline unsigned first_argument(unsigned category)
{
    return HEAD_WORDS + (category == amx_Long ? OFFSET_WORDS : 0);
}

static inline const uint32_t *words_of(const weft_msg_t *msg)
{
    return UNLIKELY(msg->nargs) ? msg->args : msg->data;
}

/* The message whose handler is running. Handlers never nest, so there is one token. */
extern struct token {
    ep_t ep; /* NULL outside handlers */
    weft_msg_t *msg;
    struct head head;
    int index; /* of the source, in the endpoint's table */
    bool may_reply;
} current __attribute__((visibility("hidden")));

/* receive.c. The user of a carrier's handler is its endpoint. */
weft_handler_fn message_receive;

/* send.c. Sends the current message back. */
void message_refuse(int refusal);

#endif
