/*
 * The frame decoder, with a peer that says anything. Rank 0 of two has the transport of nowhere.h.
 * The input mixes arriving frames with calls that give them something to meet. A frame is made up,
 * or is an echo of one that was sent: the peer has the same memory, so an echo makes sense.
 *
 * Options: -max_len=1024 -close_fd_mask=2 -malloc_limit_mb=0
 */
#include "framework/coll/coll.h"
#include "framework/conduit/core/conduits.h"
#include "framework/conduit/rma/pages.h"
#include "framework/conduit/team/schedule.h"
#include "test/fuzz/nowhere.h"

#include <weft/component/coll.h>
#include <weft/weft.h>

#include <sanitizer/asan_interface.h>

#define SEGMENT_SIZE 3000
#define REGION_SIZE 12000
#define MARGIN 1000 /* on each side of a region; the sanitizer reports any access to it */
#define FRAMES_PER_STEP 32
#define FIRST_PART ((size_t)512 << 10) /* as in framework/coll/post.c */

struct input {
    const uint8_t *at;
    size_t left;
};

/* What a step works on. */
struct scene {
    struct input input;
    weft_ep_t *ep;
    weft_conduit_t *conduit;
    uint8_t *segment;
    bool wire_is_full;
    unsigned collectives; /* so far */
    size_t block;         /* of the last one */
};

static _Alignas(8) uint8_t outside[2 * REGION_SIZE];       /* what sends read and gets fill */
static uint8_t blocks[2][2 * (FIRST_PART + SEGMENT_SIZE)]; /* of collectives */

/* A peer may announce a collective of any size, and a real allocator would just say no. */
const char *__asan_default_options(void) // NOLINT
{
    return "allocator_may_return_null=1:max_allocation_size_mb=64";
}

static uint8_t take(struct input *input)
{
    if (!input->left)
        return 0;
    input->left--;
    return *input->at++;
}

/* One byte stands for a small number of either sign, and two for a size or a region's offset. */
static uint64_t take_number(struct input *input)
{
    uint64_t number = take(input);
    if (number < 0x80)
        return number;
    if (number < 0xA0)
        return 0x7F - number;
    if (number < 0xF0)
        return (number - 0xA0) / 16 << SLOT_SHIFT | (number % 16 << 8 | take(input)) * 3;
    for (unsigned i = 0; i < 8; i++)
        number = number << 8 | take(input);
    return number;
}

static size_t take_size(struct input *input, size_t most)
{
    return (size_t)(take_number(input) % (most + 1));
}

static void on_message(weft_msg_t *msg, void *user)
{
    (void)user;
    touch(msg->args, msg->nargs * sizeof *msg->args);
    if (msg->refusal)
        return;
    touch(msg->data, msg->size);
    weft_am_reply(msg, 1, msg->args, msg->nargs, msg->data, msg->size, 0);
}

static void on_complete(weft_status_t status, void *user)
{
    (void)status, (void)user;
}

/* Takes over `data`, which is from malloc so that the sanitizer knows where it ends. */
static void arrive(struct scene *s, uint64_t header, uint8_t *data, size_t size, uint8_t manner)
{
    void *place = manner & 1 && size >= WEFT_FRAME_HEAD
                      ? weft_conduit_place(s->conduit, 1, header, data, size)
                      : NULL;
    if (place) {
        memset(place, 0, size - WEFT_FRAME_HEAD);
        weft_conduit_placed(s->conduit, 1, header, data, size, !(manner & 2));
    } else {
        weft_conduit_deliver(s->conduit, 1, header, data, size);
    }
    free(data);
}

static void make_frame_up(struct scene *s)
{
    uint8_t manner = take(&s->input);
    uint64_t header = 0;
    for (unsigned shift = 0; shift < (manner & 4 ? WEFT_FRAME_HEADER_BITS : 24); shift += 8)
        header |= (uint64_t)take(&s->input) << shift;
    size_t size = take(&s->input);
    // NOLINTNEXTLINE(clang-analyzer-optin.portability.UnixAPI): a frame may be empty
    uint8_t *data = calloc(1, size);
    for (size_t at = 0, words = manner >> 3; at + 8 <= size && words > 0; at += 8, words--)
        memcpy(data + at, &(uint64_t){take_number(&s->input)}, 8);
    arrive(s, header ^ s->ep->header, data, size, manner);
}

/* A frame that was sent comes back, perhaps with another header, size or word. */
static void echo_frame(struct scene *s)
{
    const struct sent_frame *sent = nowhere_next_frame();
    if (!sent)
        return;
    uint8_t manner = take(&s->input);
    uint64_t flip = manner & 4 ? (uint64_t)1 << take(&s->input) % WEFT_FRAME_HEADER_BITS : 0;
    size_t size = manner & 8 ? take_size(&s->input, sent->size) : sent->size;
    uint8_t *data = memcpy(malloc(size), sent->bytes, size);
    if (manner & 16 && size >= 8) {
        size_t word = take_size(&s->input, size / 8 - 1);
        memcpy(data + 8 * word, &(uint64_t){take_number(&s->input)}, 8);
    }
    arrive(s, sent->header ^ flip, data, size, manner);
}

/* Everything that is in flight ends well, and so do the answers to it. */
static void echo_all(struct scene *s)
{
    while (nowhere.begun)
        nowhere_complete(0, WEFT_OK);
    for (const struct sent_frame *sent; (sent = nowhere_next_frame());)
        arrive(s, sent->header, memcpy(malloc(sent->size), sent->bytes, sent->size), sent->size, 1);
}

static void complete_natively(struct scene *s)
{
    uint8_t which = take(&s->input);
    nowhere_complete(which, which == UINT8_MAX ? WEFT_FAIL(WEFT_ERR_SYSTEM, "it failed") : WEFT_OK);
}

/* What every transfer is given. */
struct call {
    weft_ep_t *ep;
    int rank;
    size_t offset;
    size_t size;
    unsigned flags;
    weft_op_t **op;
};

static void call_plain(struct input *input, struct call c, bool put)
{
    (void)input;
    if (put)
        weft_put(c.ep, c.rank, c.offset, outside, c.size, c.flags, c.op);
    else
        weft_get(c.ep, c.rank, c.offset, outside, c.size, c.flags, c.op);
}

/* The remote side of the shape is anything, and the local side stays within `outside`. */
static void call_strided(struct input *input, struct call c, bool put)
{
    weft_stride_t strides[WEFT_MAX_DIMENSIONS + 1];
    unsigned dimensions = take(input) % (WEFT_MAX_DIMENSIONS + 2);
    uint8_t *first = outside;
    size_t room = sizeof outside - c.size;
    for (weft_stride_t *each = strides; each < strides + dimensions; each++) {
        each->count = (size_t)take_number(input);
        each->remote = (ptrdiff_t)take_number(input);
        size_t gaps = each->count > 1 ? each->count - 1 : 1;
        size_t stride = take_size(input, room / gaps);
        bool falls = take(input) % 2;
        each->local = falls ? -(ptrdiff_t)stride : (ptrdiff_t)stride;
        first += falls ? gaps * stride : 0;
        room -= gaps * stride;
    }
    if (put)
        weft_put_strided(c.ep, c.rank, c.offset, first, c.size, strides, dimensions, c.flags, c.op);
    else
        weft_get_strided(c.ep, c.rank, c.offset, first, c.size, strides, dimensions, c.flags, c.op);
}

/* A shape of random numbers is rarely sound, and this one always is. */
static void call_rows(struct input *input, struct call c, bool put)
{
    size_t block = 1 + c.size % 64;
    size_t row = 2 + take(input) % 16;
    ptrdiff_t step = (ptrdiff_t)block + take(input) % 4;
    const weft_stride_t strides[] = {
        {row, step, (ptrdiff_t)block + 1},
        {1 + take(input) % 16, (ptrdiff_t)row * step, (ptrdiff_t)(row * (block + 1))},
    };
    if (put)
        weft_put_strided(c.ep, c.rank, c.offset, outside, block, strides, 2, c.flags, c.op);
    else
        weft_get_strided(c.ep, c.rank, c.offset, outside, block, strides, 2, c.flags, c.op);
}

static void call_signal(struct input *input, struct call c, bool adds)
{
    weft_put_signal(c.ep, c.rank, c.offset, outside, c.size, (size_t)take_number(input),
                    adds ? WEFT_SIGNAL_ADD : WEFT_SIGNAL_SET, 1, c.flags, c.op);
}

static void call_atomic(struct input *input, struct call c, bool fetches)
{
    uint64_t value = take_number(input);
    weft_atomic_typed(c.ep, c.rank, c.offset, (weft_atomic_t)(c.size % 10),
                      (weft_number_t)(take(input) % 7), &value, outside, fetches ? outside : NULL,
                      c.flags, c.op);
}

static void call_long(struct input *input, struct call c, bool has_args)
{
    (void)input;
    weft_am_request_long(c.ep, c.rank, 1, (const uint32_t[]){7}, has_args, outside, c.size,
                         c.offset, c.flags, c.op);
}

static void transfer(struct scene *s)
{
    static void (*const calls[])(struct input *, struct call, bool) = {
        call_plain, call_strided, call_rows, call_signal, call_atomic, call_long};
    uint8_t kind = take(&s->input);
    uint8_t manner = take(&s->input);
    weft_op_t *op = NULL;
    struct call call = {s->ep, .rank = manner < 0xE0, .flags = manner & 0xF};
    call.offset = (size_t)take_number(&s->input);
    call.size = take_size(&s->input, REGION_SIZE + 1);
    call.op = call.flags & WEFT_IMPLICIT ? NULL : &op;
    calls[kind / 2 % (sizeof calls / sizeof *calls)](&s->input, call, kind % 2);
    if (call.op && manner & 0x10)
        weft_op_then(s->ep, &op, on_complete, NULL);
}

static void fence(struct scene *s)
{
    weft_fence(s->ep, take(&s->input) % 2 ? 1 : WEFT_ALL_RANKS);
}

/* This is what a flush does about posted writes before it waits. */
static void begin_flush(struct scene *s)
{
    struct channel *channel = s->ep->channels[1];
    if (channel && channel->transfers)
        posted_track(channel->transfers);
}

static void request(struct scene *s)
{
    size_t size = take_size(&s->input, SEGMENT_SIZE);
    weft_am_request(s->ep, 1, 1, NULL, 0, outside, size, size % 2 ? WEFT_MORE : 0);
}

/* A block is small, or a little more than the first part of a flow. */
static size_t take_block(struct input *input)
{
    size_t size = take_size(input, SEGMENT_SIZE) / 4 * 4;
    return take(input) < 0xF0 ? size : FIRST_PART + size;
}

static void begin_collective(struct scene *s)
{
    static size_t lists[8][2]; /* they are Weft's until the call ends, so each is written once */
    weft_op_t *op;
    uint8_t manner = take(&s->input);
    size_t size = s->block = take_block(&s->input);
    size_t *sizes = lists[s->collectives % 8];
    if (s->collectives++ >= 8)
        return;
    sizes[0] = sizes[1] = size;
    weft_ep_t *ep = s->ep;
    int root = manner & 1;
    uint8_t *dst = blocks[0];
    const uint8_t *src = blocks[manner >> 1 & 1];
    weft_number_t number = WEFT_NUMBER_INT32;
    switch (manner / 4 % (WEFT_COLL_EXSCAN + 1)) {
    case WEFT_COLL_BARRIER:
        weft_barrier(ep, &op);
        break;
    case WEFT_COLL_BROADCAST:
        weft_broadcast(ep, root, dst, size, &op);
        break;
    case WEFT_COLL_GATHER:
        weft_gather(ep, root, src, dst, size, &op);
        break;
    case WEFT_COLL_SCATTER:
        weft_scatter(ep, root, src, dst, size, &op);
        break;
    case WEFT_COLL_ALLGATHER:
        weft_allgather(ep, src, dst, size, &op);
        break;
    case WEFT_COLL_ALLGATHERV:
        weft_allgatherv(ep, src, dst, sizes, &op);
        break;
    case WEFT_COLL_ALLTOALL:
        weft_alltoall(ep, src, dst, size, &op);
        break;
    case WEFT_COLL_ALLTOALLV:
        weft_alltoallv(ep, src, sizes, NULL, dst, sizes, NULL, &op);
        break;
    case WEFT_COLL_ALLREDUCE:
        weft_allreduce(ep, src, dst, size / 4, number, WEFT_REDUCE_SUM, &op);
        break;
    case WEFT_COLL_REDUCE:
        weft_reduce(ep, root, src, dst, size / 4, number, WEFT_REDUCE_MAX, &op);
        break;
    case WEFT_COLL_REDUCE_SCATTER:
        weft_reduce_scatter(ep, src, dst, size / 4, number, WEFT_REDUCE_XOR, &op);
        break;
    default:
        (root ? weft_scan : weft_exscan)(ep, src, dst, size / 4, number, WEFT_REDUCE_SUM, &op);
    }
}

/* No echo is a receipt, a WIRE_READY or a whole first part, so the peer also says those. */
static void answer_collective(struct scene *s)
{
    const struct collective *running = schedule_running(s->ep->team);
    uint8_t manner = take(&s->input);
    if (!running)
        return;
    const size_t sizes[] = {0, 0, 16, s->block, FIRST_PART, s->block % FIRST_PART, s->block / 2, 1};
    size_t size = sizeof running->head + sizes[manner >> 2 & 7];
    uint8_t *data = memcpy(calloc(1, size), &running->head, sizeof running->head);
    unsigned flags = (manner & 1 ? WIRE_CONTINUED : 0) | (manner & 2 ? WIRE_READY : 0);
    arrive(s, WIRE_COLLECTIVE | flags | s->ep->header, data, size, 0);
}

/* Removal waits for this rank's own transfers, but the peer's may be at any stage. */
static void remove_regions(struct scene *s)
{
    struct channel *channel = s->ep->channels[1];
    if (channel && channel->transfers && !list_empty(&channel->transfers->unissued))
        return;
    /* Parting spares the vote, which this peer would never answer. */
    struct teams *teams = s->ep->team->teams;
    bool parting = teams->parting;
    teams->parting = true;
    memory_end(s->ep);
    teams->parting = parting;
}

static void change_state(struct scene *s)
{
    uint8_t kind = take(&s->input) % 5;
    size_t size = kind == 0 ? take_size(&s->input, SEGMENT_SIZE) : 0;
    if (kind == 0)
        weft_segment_attach(s->ep, s->segment + SEGMENT_SIZE - size, size);
    else if (kind <= 2)
        (kind == 1 ? weft_ep_enable : weft_ep_disable)(s->ep);
    else if (kind == 3)
        s->wire_is_full = !s->wire_is_full;
    else
        remove_regions(s);
}

/* How the peer's part of each added region is reached. */
enum reach {
    BY_MESSAGES,
    NATIVELY,
    BY_MAPPING,
    REACHES
};

/* Getting pages takes longer than most inputs do, so every run uses the same ones. */
static uint8_t *region_memory(const struct conduit_job *job, enum reach reach)
{
    static uint8_t *bases[REACHES];
    if (!bases[reach]) {
        struct pages *pages;
        const weft_region_t wanted = {.size = REGION_SIZE + 2 * MARGIN};
        if (pages_get(job, &wanted, true, &pages))
            abort();
        bases[reach] = pages->extent.start;
        if (reach != BY_MAPPING)
            pages_close_file(pages);
        ASAN_POISON_MEMORY_REGION(pages->extent.start, pages->extent.size);
        ASAN_UNPOISON_MEMORY_REGION(bases[reach] + MARGIN, REGION_SIZE);
    }
    return memset(bases[reach] + MARGIN, 0, REGION_SIZE);
}

/* As weft_segment_add, with a copy of this rank's record in place of the peer's. */
static void add_region(weft_ep_t *ep, enum reach reach)
{
    struct transports *transports = &ep->worker->transports;
    const weft_region_t wanted = {.flags = WEFT_REGION_EXISTING,
                                  .size = REGION_SIZE,
                                  .address = region_memory(transports->job, reach)};
    struct region *region;
    transports->items[0].open = reach != BY_MESSAGES;
    if (segment_prepare_adding(ep) || region_create(transports, ep->members, &wanted, &region))
        abort();
    memcpy(region->records + region_record_size(region), region->records,
           region_record_size(region));
    segment_install(ep, region, segment_free_start(ep, SEGMENT_SIZE));
    segment_publish(region);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static void (*const steps[])(struct scene *) = {
        make_frame_up,     make_frame_up, echo_frame,       echo_frame,   echo_all,
        complete_natively, transfer,      transfer,         transfer,     fence,
        begin_flush,       request,       begin_collective, change_state, answer_collective};
    static const weft_framework_desc_t *const frameworks[] = {&conduit_framework, &coll_framework,
                                                              NULL};
    static weft_t w = {.job.size = 2};
    /* With this, small blocks and signals go natively too. */
    static const char *const settings[] = {"conduit_packed_size=32", NULL};
    weft_mca_options_t options = {
        .struct_size = sizeof options, .frameworks = frameworks, .settings = settings};
    if (!w.mca && (weft_mca_create(&w.mca, &options) || loop_create(&w.loop, false) ||
                   coll_open(&w) || record_create(0, 2, &w.record)))
        abort();
    struct scene s = {.input = {bytes, size}, .segment = calloc(1, SEGMENT_SIZE)};
    if (conduit_open(&w, WEFT_OK) || lifecycle_create(w.conduits, 1, NULL, 0, &s.ep))
        abort();
    s.conduit = &s.ep->worker->transports.items[0].conduit;
    weft_segment_attach(s.ep, s.segment, SEGMENT_SIZE);
    for (enum reach reach = 0; reach < REACHES; reach++)
        add_region(s.ep, reach);
    weft_am_register(s.ep, 0, on_message, NULL);
    weft_am_register(s.ep, 1, on_message, NULL);
    weft_ep_enable(s.ep);

    while (s.input.left) {
        uint8_t choice = take(&s.input);
        /* A get may ask for the same bytes without end, so the wire must fill up. */
        nowhere.room = s.wire_is_full ? 0 : FRAMES_PER_STEP;
        /* Steps run as callbacks do, so that nothing waits. */
        loop_enter_callbacks(w.loop);
        steps[choice / 2 % (sizeof steps / sizeof *steps)](&s);
        loop_leave_callbacks(w.loop);
        /* Without a turn, what WEFT_MORE holds is bundled with what the next step sends. */
        if (choice % 2)
            weft_progress(&w);
    }
    conduit_close(&w);
    free(s.segment);
    return 0;
}
