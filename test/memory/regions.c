/* regions SCENE...: adding and removing regions, on two ranks. "fork" finalizes. */
#include "test/memory/regions.h"

#include <limits.h>
#include <pthread.h>

weft_t *w;
weft_ep_t *ep;
int me;
int other;

/* Static data of both kinds. One variable has a whole page of initial values that nothing reads. */
uint64_t initialized[3 << 13] = {[0] = 11, [3 << 12] = 22};
_Alignas(1 << 16) uint64_t zeroed[BSS_SIZE / 8];

struct fuse {
    weft_ep_t *team;
    int turns; /* until the team is revoked; negative once it has ended or is put out */
};

static void burn(weft_status_t status, void *user)
{
    struct fuse *fuse = user;
    OK(status);
    if (fuse->turns == 0)
        OK(weft_ep_revoke(fuse->team));
    if (fuse->turns-- > 0)
        OK(weft_op_then(ep, &(weft_op_t *){NULL}, burn, fuse));
}

/* If a team breaks while it adds a region, one rank may have it alone. Its puts harm nobody. */
static void scene_half_added(void)
{
    const weft_region_t wanted = {sizeof wanted, WEFT_REGION_EXISTING, 8, zeroed, 0};
    for (int round = 0; round < 60; round++) {
        struct fuse fuse = {.turns = me == 0 ? round % 12 : -1};
        OK(weft_ep_create(w, &fuse.team));
        OK(weft_ep_agree(fuse.team, &(uint32_t){0}));
        zeroed[0] = 0;
        burn(WEFT_OK, &fuse);
        size_t offset;
        bool added = weft_segment_add(fuse.team, &wanted, NULL, &offset) == WEFT_OK;
        fuse.turns = -1;
        weft_status_t status =
            added ? weft_put(fuse.team, other, offset, "x", 1, 0, NULL) : WEFT_ERR_RANGE;
        MUST(status == WEFT_OK || status == WEFT_ERR_RANGE);
        weft_status_t statuses[2];
        OK(weft_allgather(ep, &status, statuses, sizeof status, NULL));
        MUST(!zeroed[0] == (statuses[other] != WEFT_OK));
        OK(weft_ep_destroy(fuse.team));
        OK(weft_quiesce(ep, NULL)); /* the last callback still needs the fuse */
    }
}

static void put_when_burnt(weft_status_t status, void *user)
{
    struct fuse *fuse = user;
    OK(status);
    if (fuse->turns < 0)
        return;
    usleep(1000); /* so that the other rank is often the first to finish */
    if (fuse->turns-- > 0)
        OK(weft_op_then(ep, &(weft_op_t *){NULL}, put_when_burnt, fuse));
    else
        OK(weft_put(fuse->team, other, 0, initialized, sizeof initialized, WEFT_IMPLICIT, NULL));
}

/* Another endpoint's callback may put too late for a destroy. That fails, and loses no rank. */
static void scene_too_late(void)
{
    for (int round = 0; round < 16; round++) {
        struct fuse fuse = {.turns = me == 1 ? round % 8 : -1};
        OK(weft_ep_create(w, &fuse.team));
        OK(weft_segment_alloc(fuse.team, MIB, &(void *){NULL}));
        put_when_burnt(WEFT_OK, &fuse);
        weft_status_t status = weft_ep_destroy(fuse.team);
        fuse.turns = -1;
        OK(status == WEFT_ERR_RANGE ? WEFT_OK : status);
        OK(weft_quiesce(ep, NULL)); /* the last callback still needs the fuse */
    }
}

static struct {
    struct fuse fuse;
    enum way {
        LAZY_PUT,
        REQUEST,
        ECHO, /* a request with a reply, and with no get before it */
        WAYS
    } way;
    uint64_t sent;
    uint64_t arrived;
} last;

/* A message that its sender's handler 0 hears of has not vanished either. */
static void note_arrival(weft_msg_t *msg, void *user)
{
    (void)msg, (void)user;
    last.arrived = 1;
}

static void echo(weft_msg_t *msg, void *user)
{
    (void)user;
    OK(weft_am_reply(msg, REQUEST, NULL, 0, NULL, 0, 0));
}

static void send_last(weft_status_t status, void *user)
{
    (void)user;
    OK(status == WEFT_ERR_RANGE ? WEFT_OK : status);
    last.sent = 1;
    if (last.way == LAZY_PUT)
        OK(weft_put(last.fuse.team, other, 0, &last.sent, sizeof last.sent,
                    WEFT_IMPLICIT | WEFT_LAZY, NULL));
    else
        OK(weft_am_request(last.fuse.team, other, last.way, NULL, 0, NULL, 0, 0));
}

static void get_when_burnt(weft_status_t status, void *user)
{
    OK(status);
    if (last.fuse.turns < 0)
        return;
    usleep(1000); /* so that the other rank is often the first to finish */
    static uint64_t word;
    weft_op_t *op = NULL;
    if (last.fuse.turns-- > 0) {
        OK(weft_op_then(ep, &op, get_when_burnt, user));
    } else if (last.way == ECHO) {
        send_last(WEFT_OK, NULL);
    } else {
        OK(weft_get(last.fuse.team, other, 0, &word, sizeof word, 0, &op));
        OK(weft_op_then(last.fuse.team, &op, send_last, NULL));
    }
}

/* What a callback sends during the last waits of a destroy either arrives or is reported. */
static void scene_last_wait(void)
{
    for (int round = 0; round < 16 * WAYS; round++) {
        /* For an echo, the other rank dawdles too, and so reads a vote and a request at once. */
        last.way = (enum way)(round / 16);
        last.fuse.turns = me == round % 2 ? round / 2 % 8 : last.way == ECHO ? INT_MAX : -1;
        last.sent = last.arrived = 0;
        OK(weft_ep_create(w, &last.fuse.team));
        OK(weft_segment_attach(last.fuse.team, &last.arrived, sizeof last.arrived));
        OK(weft_am_register(last.fuse.team, 0, note_arrival, NULL));
        OK(weft_am_register(last.fuse.team, REQUEST, note_arrival, NULL));
        OK(weft_am_register(last.fuse.team, ECHO, echo, NULL));
        OK(weft_ep_enable(last.fuse.team));
        OK(weft_barrier(ep, NULL));
        get_when_burnt(WEFT_OK, NULL);
        weft_status_t status = weft_ep_destroy(last.fuse.team);
        last.fuse.turns = -1;
        MUST(status == WEFT_OK || status == WEFT_ERR_RANGE || status == WEFT_ERR_REFUSED);
        uint64_t known = last.arrived || status;
        OK(weft_allreduce(ep, &known, &known, 1, WEFT_NUMBER_UINT64, WEFT_REDUCE_MAX, NULL));
        MUST(known || !last.sent);
        OK(weft_quiesce(ep, NULL));
    }
}

/* The sleeps in these three let the other rank get as far as it can. */
static void ask_for_echo(weft_msg_t *msg, void *user)
{
    (void)msg, (void)user;
    if (last.fuse.turns < 0)
        return;
    send_last(WEFT_OK, NULL);
    usleep(4000);
}

static void prompt(weft_status_t status, void *user)
{
    (void)user;
    OK(status);
    usleep(1000);
    OK(weft_am_request(ep, other, REQUEST, NULL, 0, NULL, 0, 0));
    usleep(2000);
}

static void prompt_when_burnt(weft_status_t status, void *owner)
{
    OK(status);
    if (last.fuse.turns < 0)
        return;
    usleep(1000);
    if (last.fuse.turns-- > 0)
        OK(weft_op_then(ep, &(weft_op_t *){NULL}, prompt_when_burnt, owner));
    else
        OK(weft_op_then(owner, &(weft_op_t *){NULL}, prompt, NULL));
}

/*
 * Rank 1 refuses a reply when rank 0 has left, and so must report that itself. It has never enabled
 * the team, or has disabled it already while it waits to give up a region.
 */
static void scene_last_reply(void)
{
    last.way = ECHO;
    OK(weft_am_register(ep, REQUEST, ask_for_echo, NULL));
    OK(weft_ep_enable(ep));
    for (int round = 0; round < 32; round++) {
        bool has_region = round % 2;
        last.sent = last.arrived = 0;
        OK(weft_ep_create(w, &last.fuse.team));
        if (has_region)
            add_region(last.fuse.team, 0, NULL, 8);
        OK(weft_am_register(last.fuse.team, 0, note_arrival, NULL));
        OK(weft_am_register(last.fuse.team, REQUEST, note_arrival, NULL));
        OK(weft_am_register(last.fuse.team, ECHO, echo, NULL));
        if (me == 0 || has_region)
            OK(weft_ep_enable(last.fuse.team));
        last.fuse.turns = round / 2 % 4;
        OK(weft_barrier(ep, NULL));
        if (me == 0)
            prompt_when_burnt(WEFT_OK, has_region ? last.fuse.team : ep);
        weft_status_t status = weft_ep_destroy(last.fuse.team);
        last.fuse.turns = -1;
        MUST(status == WEFT_OK || status == WEFT_ERR_REFUSED);
        uint64_t known = last.arrived || status;
        OK(weft_allreduce(ep, &known, &known, 1, WEFT_NUMBER_UINT64, WEFT_REDUCE_MAX, NULL));
        MUST(known || !last.sent);
        OK(weft_quiesce(ep, NULL));
    }
}

/* Two endpoints address the same memory, which lasts as long as either has it. */
static void scene_twice(void)
{
    weft_ep_t *first;
    void *segment;
    OK(weft_ep_create(w, &first));
    OK(weft_segment_alloc(first, MIB, &segment));
    add_region(first, WEFT_REGION_EXISTING, zeroed, MIB);
    struct memory heap = add_region(ep, WEFT_REGION_EXISTING, (uint8_t *)segment + 24, MIB / 2);
    struct memory bss = add_region(ep, WEFT_REGION_EXISTING, zeroed + 1000, 8);
    MUST(!mapped(ep, other, heap.offset) == !is_on("shm"));
    MUST(!mapped(ep, other, bss.offset) == !is_on("shm"));
    OK(weft_put(first, other, 24, &(uint64_t){5}, 8, 0, NULL));
    OK(weft_ep_destroy(first));
    put(bss.offset, get(heap.offset) + 1);
    OK(weft_segment_remove(ep, bss.offset));
    MUST(zeroed[1000] == 6 && has_access(zeroed, "rw-p"));
}

static void on_long(weft_msg_t *msg, void *user)
{
    const struct memory *memory = user;
    MUST(msg->offset == memory->offset + 16 && msg->data == memory->base + 16);
    MUST(memcmp(msg->data, initialized, msg->size) == 0);
    zeroed[0]++;
}

static void scene_new(void)
{
    uint8_t *reserved = mmap(NULL, 3 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MUST(reserved != MAP_FAILED);
    weft_region_t wanted[] = {
        {sizeof *wanted, .size = MIB + (size_t)me, .alignment = 16 * MIB},
        {sizeof *wanted, .size = MIB + (size_t)me, .flags = WEFT_REGION_HUGE},
        {sizeof *wanted, .size = MIB + (size_t)me, .address = reserved + MIB},
    };
    static struct memory memory;
    OK(weft_am_register(ep, 1, on_long, &memory));
    OK(weft_ep_enable(ep));
    for (weft_region_t *each = wanted; each < wanted + COUNT(wanted); each++) {
        OK(weft_segment_add(ep, each, (void **)&memory.base, &memory.offset));
        MUST(!each->alignment || (uintptr_t)memory.base % each->alignment == 0);
        MUST(!each->address || memory.base == each->address);
        size_t offsets[2];
        OK(weft_allgather(ep, &memory.offset, offsets, sizeof *offsets, NULL));
        MUST(offsets[0] == offsets[1] && get(memory.offset + MIB - 8) == 0);
        MUST(weft_put(ep, other, memory.offset + MIB, "", 1, 0, NULL) ==
             (me ? WEFT_ERR_RANGE : WEFT_OK));
        void *address;
        size_t size;
        OK(weft_segment_map(ep, other, memory.offset + 100, &address, &size));
        MUST(is_on("shm") ? address && size == MIB + (size_t)other - 100 : !address && !size);
        MUST(weft_segment_map(ep, other, memory.offset + 2 * MIB, &address, NULL) ==
             WEFT_ERR_RANGE);
        OK(weft_am_request_long(ep, other, 1, NULL, 0, initialized, 8, memory.offset + 16, 0,
                                NULL));
        OK(weft_flush(ep));
        OK(weft_am_request_long(ep, other, 1, NULL, 0, initialized, sizeof initialized,
                                memory.offset + 16, 0, NULL));
        OK(weft_segment_remove(ep, memory.offset));
    }
    MUST(zeroed[0] == 2 * (uint64_t)COUNT(wanted) && has_access(reserved + MIB, "---p"));
}

/* One rank's mistake fails the call on both, and changes nothing. */
static void scene_mistakes(void)
{
    size_t page = (size_t)getpagesize();
    uint8_t *pages = mmap(NULL, 3 * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MUST(pages != MAP_FAILED && mprotect(pages, page, READ_WRITE) == 0);
    const weft_region_t good = {sizeof good, .size = 8};
    const weft_region_t bad[] = {
        {sizeof good, .size = 8, .flags = 1U << 20},
        {sizeof good, .size = 8, .alignment = 3},
        {sizeof good, .size = 8, .flags = WEFT_REGION_UNMOVED},
        {sizeof good, .size = 8, .flags = WEFT_REGION_LASTING},
        {sizeof good, .size = 8, .flags = WEFT_REGION_EXISTING},
        {sizeof good, WEFT_REGION_EXISTING | WEFT_REGION_HUGE, 8, pages, 0},
        {sizeof good, WEFT_REGION_EXISTING, page + 1, pages, 0},
        {sizeof good, WEFT_REGION_EXISTING, 8, (void *)page, 0},
        {sizeof good, .size = 8, .address = pages + 8},
        {sizeof good, .size = 8, .address = (void *)page},
    };
    size_t offset = 1;
    for (int i = 0; i < COUNT(bad); i++)
        MUST(weft_segment_add(ep, me ? &bad[i] : &good, NULL, &offset) == WEFT_ERR_ARGUMENT &&
             offset == 1);
    MUST(weft_segment_add(ep, &(weft_region_t){sizeof good, .size = SIZE_MAX / 2}, NULL, &offset) ==
         WEFT_ERR_LIMIT);

    struct memory both[] = {add_region(ep, 0, NULL, 8), add_region(ep, 0, NULL, me ? 8 : 0)};
    MUST(!both[1].base == !me);
    MUST(weft_segment_remove(ep, both[me].offset) == WEFT_ERR_ARGUMENT);
    MUST(weft_segment_remove(ep, both[0].offset + (size_t)me) == WEFT_ERR_ARGUMENT);
    MUST(weft_segment_remove(ep, 0) == WEFT_ERR_ARGUMENT);
    MUST(get(both[0].offset) == 0);
    MUST(weft_segment_attach(ep, pages, both[0].offset + 1) == WEFT_ERR_LIMIT);

    int count = COUNT(both);
    const weft_region_t empty = WEFT_REGION_INIT;
    weft_status_t status;
    while ((status = weft_segment_add(ep, &empty, NULL, &offset)) == WEFT_OK)
        count++;
    MUST(status == WEFT_ERR_LIMIT && count == (sizeof(size_t) == 8 ? 255 : 15));
    OK(weft_segment_remove(ep, offset));
    struct memory last = add_region(ep, 0, NULL, 8);
    put(last.offset, 1);
    MUST(last.offset == offset && get(offset) == 1);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenes[] = {
        {"static", scene_static},         {"fork", scene_fork},
        {"unmovable", scene_unmovable},   {"unmoved", scene_unmoved},
        {"twice", scene_twice},           {"new", scene_new},
        {"mistakes", scene_mistakes},     {"overlapping", scene_overlapping},
        {"nested", scene_nested},         {"late", scene_late},
        {"half-added", scene_half_added}, {"no-descriptors", scene_no_descriptors},
        {"coroutine", scene_coroutine},   {"lasting", scene_lasting},
        {"too-late", scene_too_late},     {"last-wait", scene_last_wait},
        {"last-reply", scene_last_reply},
    };
    MUST(argc > 1 && pthread_atfork(before_fork, NULL, in_child) == 0);
    w = join_job(0);
    me = weft_rank(w);
    other = 1 - me;
    while (*++argv) {
        int i = 0;
        while (strcmp(scenes[i].name, *argv) != 0)
            MUST(++i < COUNT(scenes));
        MUST(madvise(zeroed, sizeof zeroed, MADV_DONTNEED) == 0);
        OK(weft_ep_create(w, &ep));
        scenes[i].run();
        OK(weft_ep_destroy(w ? ep : NULL));
    }
    OK(weft_finalize(w));
    return 0;
}
