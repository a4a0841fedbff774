#include "framework/coll/express.h"

/* On a shared core, a note usually comes within this many yields. */
#define YIELDS 4

#define FETCHED_LINES ((size_t)8)

/* A pause lasts about as long as this many polls. */
#define SPINS_PER_PAUSE 32
#define PAUSES (TASK_SPINS / SPINS_PER_PAUSE)

/* A loop without this has many loads under way when the note comes, and must discard them. */
static inline void spin_pause(void)
{
#ifdef __x86_64__
    __builtin_ia32_pause();
#else
    for (int i = 0; i < SPINS_PER_PAUSE; i++)
        __asm__ volatile("");
#endif
}

/* On x86-64 the builtin fetches for reading, unless the whole build is for a newer processor. */
static inline void fetch_for_writing(const void *address)
{
#ifdef __x86_64__
    __asm__("prefetchw (%0)" : : "r"(address));
#else
    __builtin_prefetch(address, 1);
#endif
}

static inline void take(const struct run *run, const struct coll_step *step, const uint8_t *bytes)
{
    if (step->size)
        flow_blend(&run->traffic.reduction, step->blend, run_address(run, step->to), bytes,
                   step->blend ? run_address(run, step->other) : NULL, step->size);
}

static inline bool send(struct board *board, const struct run *run, const struct coll_step *step,
                        struct signature signature)
{
    struct edge *edge = board->by_member[step->member];
    const uint8_t *bytes = run_address(run, step->from);
    bool is_staged = step->size > NOTE_BYTES;
    struct note *note =
        is_staged ? track_stage(board, edge, bytes, step->size) : track_claim(board, edge);
    if (!note)
        return false;
    if (!is_staged)
        flow_copy(note->bytes, bytes, step->size);
    track_publish(board, edge, signature, note, step->size);
    return true;
}

OUT_OF_LINE static bool await_on_shared_core(struct board *board, struct team *team,
                                             const struct note *note, uint32_t serial)
{
    board_ring(board, team);
    for (int yields = 0; yields < YIELDS && loop_give_way(endpoint_loop(team->ep)); yields++)
        if (atomic_load_explicit(&note->serial, memory_order_acquire) == serial)
            return true;
    return false;
}

/* Fetches a part's first lines along with its note, so that the two transfers overlap. */
static void await_staged(const struct board *board, const struct edge *edge, size_t size)
{
    const uint8_t *part = part_address(board, edge->in, part_start(board, edge->unstaged, size));
    const struct note *note = track_front(edge);
    for (unsigned spins = 0; spins < TASK_SPINS / FETCHED_LINES; spins++) {
        for (size_t at = 0; at < MIN(size, FETCHED_LINES * LINE); at += LINE)
            __builtin_prefetch(part + at);
        if (atomic_load_explicit(&note->serial, memory_order_relaxed) == edge->taken + 1)
            return;
    }
}

static inline bool receive(struct board *board, const struct run *run, const struct coll_step *step,
                           struct signature signature, struct team *team, const weft_loop_t *loop)
{
    struct edge *edge = board->by_member[step->member];
    const struct note *note = track_front(edge);
    const uint32_t serial = edge->taken + 1;
    if (step->size > NOTE_BYTES && loop_may_spin(loop))
        await_staged(board, edge, step->size);
    for (unsigned pauses = loop_may_spin(loop) ? PAUSES : 0;
         atomic_load_explicit(&note->serial, memory_order_acquire) != serial; pauses--) {
        if (!pauses) {
            if (!await_on_shared_core(board, team, note, serial))
                return false;
            break;
        }
        spin_pause();
    }
    if (UNLIKELY(!note_is_for(note, signature) || note->left != step->size))
        return false;
    take(run, step, step->size > NOTE_BYTES ? track_unstage(board, edge, step->size) : note->bytes);
    track_hear(edge, note);
    track_pop(board, edge);
    return true;
}

/*
 * The next call is likely to begin as this one did, so the line of its first note can come while
 * this one returns. That gains most after board_ring's fence, and nothing after staged data.
 */
static inline void prepare_next(const struct board *board, const struct coll_plan *plan)
{
    if (!plan->count || plan->steps[0].kind != STEP_SEND ||
        plan->steps[plan->count - 1].size > NOTE_BYTES)
        return;
    const struct edge *edge = board->by_member[plan->steps[0].member];
    fetch_for_writing(&edge->out->notes[edge->sent % NOTES]);
}

weft_status_t express_run_steps(struct team *team, struct task *task, const struct coll_plan *plan,
                                uint64_t size, uint64_t what)
{
    struct run *run = &task->run;
    struct board *board = team->crew->board;
    weft_loop_t *loop = endpoint_loop(team->ep);
    const struct signature signature = {(uint16_t)team->started, size, what};
    const struct coll_step *end = plan->steps + plan->count;
    for (const struct coll_step *step = plan->steps; step < end; step++) {
        bool done = true;
        if (step->kind == STEP_SEND)
            done = send(board, run, step, signature);
        else if (step->kind == STEP_RECEIVE)
            done = receive(board, run, step, signature, team, loop);
        else if (step->kind == STEP_LOCAL)
            take(run, step, run_address(run, step->from));
        if (UNLIKELY(!done))
            return task_take_over(team->ep, task, step, end);
    }
    board_ring(board, team);
    prepare_next(board, plan);
    schedule_pass(team, &run->traffic.collective.head);
    loop_serve(loop);
    return WEFT_OK;
}
