/*
 * A coll component plans collectives: it writes out one member's steps, and does no I/O. The
 * framework runs them, and so finds mismatches and deaths, serves messages and sleeps for all.
 *
 * The members plan apart, so whether a component plans a call, and the messages that it plans, may
 * depend only on what they share: the component's parameters, and the fields marked "shared". A
 * plan is kept and run again for like calls. The operations may run on any thread.
 */
#ifndef WEFT_COMPONENT_COLL_H
#define WEFT_COMPONENT_COLL_H

#include <weft/component/component.h>

WEFT_BEGIN_DECLS

#define WEFT_COLL_VERSION 1

/* A component must decline a kind that it does not know, or pass it to weft_plan_standard. */
typedef enum weft_coll_kind {
    WEFT_COLL_BARRIER = 0,
    WEFT_COLL_BROADCAST = 1,
    WEFT_COLL_GATHER = 2,
    WEFT_COLL_SCATTER = 3,
    WEFT_COLL_ALLGATHER = 4,
    WEFT_COLL_ALLGATHERV = 5,
    WEFT_COLL_ALLTOALL = 6,
    WEFT_COLL_ALLTOALLV = 7,
    WEFT_COLL_ALLREDUCE = 8,
    WEFT_COLL_REDUCE = 9,
    WEFT_COLL_REDUCE_SCATTER = 10,
    WEFT_COLL_SCAN = 11,
    WEFT_COLL_EXSCAN = 12
} weft_coll_kind_t;

/*
 * The members that take part in a call: a team, or some of one. An island is a set of them that map
 * each other's memory, as ranks on one host do over the shm conduit. All but `self` is shared.
 */
typedef struct weft_coll_group {
    int count;
    int self;
    const int *members; /* each one's index in the team; NULL if that is its index here */
    int island_count;
    /* Each one's island, numbered by first appearance. NULL if island_count is 1 or `count`. */
    const int *islands;
} weft_coll_group_t;

/* A byte of the call's buffers, or of scratch memory. Adding to it gives later bytes. */
typedef uint64_t weft_spot_t;

/*
 * One call that is to be planned. It means what the public call of its kind does. A large broadcast
 * or reduction is planned and run in pieces, each as a call of its own.
 */
typedef struct weft_plan {
    size_t struct_size;
    struct weft_plan_state *state; /* the framework's */
    const weft_component_t *component;
    weft_coll_group_t group;

    /* Shared. */
    weft_coll_kind_t kind;
    int root;         /* an index in the group */
    size_t size;      /* the bytes of the data or, if there is a block for each member, of one */
    size_t whole;     /* `size` before the call was cut into pieces: choose algorithms by this */
    size_t stride;    /* REDUCE_SCATTER: the distance between the blocks of `src` */
    size_t element;   /* a reduction's bytes may be divided only at multiples of this */
    bool commutative; /* if not, a reduction must keep the group's order */

    /*
     * A call works in place if these are equal, or one is this member's block of the other. Members
     * may differ in that. `src` is never written unless it is `dst`. A broadcast uses `dst` alone.
     * A buffer that the public call ignores, such as `dst` away from a reduce's root, has no bytes.
     */
    weft_spot_t src;
    weft_spot_t dst;

    /*
     * For the two V kinds, in bytes, by member. ALLGATHERV has only `dst_offsets`, which is shared
     * and has one more entry, for the end.
     */
    const size_t *src_sizes;
    const size_t *src_offsets;
    const size_t *dst_sizes;
    const size_t *dst_offsets;
} weft_plan_t;

/* Shared memory through which the steps within an island go, in place of messages. */
typedef struct weft_coll_board {
    size_t struct_size;
    uint64_t stage_size;       /* the most bytes for each sender and receiver */
    uint64_t single_copy_size; /* from this size, a sender's buffer is read; 0 lets Weft choose */
    uint64_t after;            /* the small collectives that a team runs before it gets a board */
} weft_coll_board_t;

typedef struct weft_coll_ops {
    size_t struct_size;

    /* Adds this member's steps; or returns false, having added none, to leave it to the next. */
    bool (*plan)(const weft_plan_t *plan);

    /* Optional. Returns why it plans nothing for this group, as constant text, or NULL. */
    const char *(*decline)(const weft_component_t *component, const weft_coll_group_t *group);

    /* Optional. Asks for a board on each island of a team that it does not decline. */
    void (*board)(const weft_component_t *component, weft_coll_board_t *board);
} weft_coll_ops_t;

/*
 * The steps, which run in the order in which they are added. A send only begins, and its bytes must
 * not change until after weft_plan_wait; the framework adds the last wait. Every other step ends
 * before the next. One member's sends to another meet that one's receiving steps in order, and must
 * have the same sizes. A send may last until its receiver has reached that step, so a plan must
 * allow for that.
 *
 * Members are indices in the plan's group, and never `self`. A step that is out of bounds, or for
 * which there is no memory, fails the call afterwards.
 */
WEFT_API void weft_plan_send(const weft_plan_t *plan, int member, weft_spot_t from, size_t size);
WEFT_API void weft_plan_wait(const weft_plan_t *plan);
WEFT_API void weft_plan_receive(const weft_plan_t *plan, int member, weft_spot_t to, size_t size);

/* These receive, and reduce what arrives with `other`: as the first operand, or as the second. */
WEFT_API void weft_plan_prepend(const weft_plan_t *plan, int member, weft_spot_t to,
                                weft_spot_t other, size_t size);
WEFT_API void weft_plan_append(const weft_plan_t *plan, int member, weft_spot_t to,
                               weft_spot_t other, size_t size);

/* These are local. In every step, `to` either is an operand or does not overlap it. */
WEFT_API void weft_plan_copy(const weft_plan_t *plan, weft_spot_t to, weft_spot_t from,
                             size_t size);
WEFT_API void weft_plan_combine(const weft_plan_t *plan, weft_spot_t to, weft_spot_t first,
                                weft_spot_t second, size_t size);

/* Gives memory that lasts while the plan runs: at most WEFT_PLAN_MAX_SCRATCH bytes in all. */
#define WEFT_PLAN_MAX_SCRATCH ((size_t)12 << 20)
WEFT_API weft_spot_t weft_plan_scratch(const weft_plan_t *plan, size_t size);

/* Gives zeroed memory for the component's own lists, until planning ends. NULL fails the call. */
WEFT_API void *weft_plan_alloc(const weft_plan_t *plan, size_t count, size_t size);

typedef enum weft_coll_aim {
    WEFT_COLL_FEW_ROUNDS = 0, /* for small data */
    WEFT_COLL_FEW_BYTES = 1   /* for large */
} weft_coll_aim_t;

/*
 * Adds the steps of the framework's own algorithm for the call, which the manual cites. In each
 * round a member meets up to `radix` - 1 others, so `radix` is at least 2. It ends with a wait.
 */
WEFT_API void weft_plan_standard(const weft_plan_t *plan, weft_coll_aim_t aim, int radix);

/*
 * Adds the steps of a part of the call, such as a reduction within one island. `part` is a changed
 * copy of a plan. The components are asked to plan it, this one too. It ends with a wait.
 *
 * In any copy of a plan, set struct_size to the copy's sizeof, as a later Weft's plans are larger.
 */
WEFT_API void weft_plan_delegate(const weft_plan_t *part);

WEFT_END_DECLS

#endif
