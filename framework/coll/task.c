#include "framework/coll/task.h"

#include <stdlib.h>
#include <sys/param.h>

/* A task moves this many bytes, and then lets the loop serve other traffic. */
#define BUDGET ((ptrdiff_t)1 << 20)

/* No call of this size is cut into pieces. */
#define SMALL_SIZE 64

/* A task that is under way waits this long for memory, and then revokes the team. */
#define STARVED_NS ((uint64_t)NS_PER_S)

static weft_status_t provide_scratch(struct task *task, size_t size)
{
    task->run.buffers[BUFFER_SCRATCH] = task->small_scratch;
    if (LIKELY(size <= sizeof task->small_scratch))
        return WEFT_OK;
    if (size > task->scratch_size) {
        free(task->scratch);
        task->scratch = malloc(size);
        task->scratch_size = task->scratch ? size : 0;
    }
    task->run.buffers[BUFFER_SCRATCH] = task->scratch;
    return task->scratch ? WEFT_OK : WEFT_FAIL_MEMORY("a collective's scratch memory");
}

/* Whether every message of the plan is one part on the board, and its scratch memory is small. */
static bool suits_express(const struct coll_plan *plan, const struct board *board)
{
    for (const struct coll_step *step = plan->steps; step < plan->steps + plan->count; step++)
        if (step->size > EXPRESS_SIZE || (step->kind != STEP_WAIT && step->kind != STEP_LOCAL &&
                                          !board->by_member[step->member]))
            return false;
    return plan->scratch_size <= TASK_SMALL_SCRATCH;
}

static inline weft_status_t begin_piece(struct task *task, struct crew *crew)
{
    struct run *run = &task->run;
    const struct call *call = &task->call;
    size_t size = call->size - task->next;
    if (size > SMALL_SIZE) {
        size_t limit =
            plan_piece_size(call->kind, crew->cache.group.count, run->traffic.reduction.element);
        size = size > limit ? limit : size;
        crew->team->wait_ticks = 0;
    }
    const struct plan_key key = cache_key(call, &run->traffic.reduction, size);
    struct cached_plan *cached = cache_find(&crew->cache, call, key);
    weft_status_t status =
        cached ? WEFT_OK : cache_add(&crew->cache, call, &run->traffic.reduction, key, &cached);
    if (!status)
        status = provide_scratch(task, cached->plan.scratch_size);
    if (status)
        return status;
    if (crew->board && size <= EXPRESS_SIZE && !cached->is_express && !crew->team->ep->traced)
        cached->is_express = suits_express(&cached->plan, crew->board);
    run->board = crew->board;
    run->buffers[BUFFER_SRC] = (uint8_t *)((uintptr_t)call->src + task->next);
    run->buffers[BUFFER_DST] = (uint8_t *)((uintptr_t)call->dst + task->next);
    task->next += size;
    task->phase = task->next < call->size ? TASK_RUNNING : TASK_LAST_PIECE;
    run_begin(run, &cached->plan, crew->cache.outflows);
    return WEFT_OK;
}

/* Only this allocates. A failure changes nothing, so it may be tried again. */
static inline weft_status_t begin_next_plan(struct task *task)
{
    struct crew *crew = task->run.traffic.collective.team->crew;
    if (UNLIKELY(crew->phase != CREW_SETTLED && task->phase == TASK_PREPARING)) {
        const struct coll_plan *plan;
        weft_status_t status = crew_prepare(crew, &task->call, &task->run, &plan);
        if (!status && plan)
            run_begin(&task->run, plan, crew->cache.outflows);
        if (status || plan)
            return status;
    }
    return begin_piece(task, crew);
}

static bool spin(const struct run *run, unsigned *spins)
{
    if (list_empty(&run->sends) && run->board->by_member[run->step->member]) {
        for (; *spins; --*spins)
            if (board_has_news(run->board))
                return true;
    }
    for (; *spins; --*spins)
        if (run_is_ready(run))
            return true;
    return false;
}

static inline enum flow_result run_plans(struct task *task)
{
    struct run *run = &task->run;
    unsigned spins = task->may_spin ? TASK_SPINS : 0;
    task->may_spin = false;
    for (;;) {
        enum flow_result result =
            run->step == run->end && list_empty(&run->sends) ? FLOW_DONE : run_advance(run);
        if (result == FLOW_BLOCKED && run->board && run->traffic.budget > 0 && spin(run, &spins))
            continue;
        if (result != FLOW_DONE || task->phase == TASK_LAST_PIECE)
            return result;
        if ((run->traffic.failure = begin_next_plan(task)) != WEFT_OK)
            return FLOW_FAILED;
    }
}

static bool awaits_memory(struct task *task, enum flow_result result)
{
    if (result != FLOW_FAILED || task->run.traffic.failure != WEFT_ERR_NO_MEMORY) {
        task->starved_since_ns = 0;
        return false;
    }
    if (!task->starved_since_ns)
        task->starved_since_ns = weft_now_ns();
    return weft_now_ns() - task->starved_since_ns < STARVED_NS;
}

/* Each way of failing breaks the team, which ends the task. */
OUT_OF_LINE static enum progress stop(struct task *task, enum flow_result result)
{
    struct traffic *traffic = &task->run.traffic;
    struct team *team = traffic->collective.team;
    task->has_waited = true;
    if (result == FLOW_DONE || awaits_memory(task, result)) {
        traffic->budget = 0;
        return PROGRESS_POLLED;
    }
    bool is_polled = task->run.board || traffic->budget <= 0;
    if (result == FLOW_MISMATCH)
        schedule_mismatch(team, members_rank(&team->members, traffic->culprit), &traffic->theirs);
    else if (result == FLOW_FAILED)
        schedule_give_up(team, traffic->failure);
    else if (task->run.step == task->run.end || task->run.step->kind != STEP_LOCAL)
        schedule_await(&traffic->collective, run_awaited(&task->run));
    return is_polled ? PROGRESS_POLLED : PROGRESS_WAITING;
}

static enum progress advance(struct collective *collective)
{
    struct task *task = (struct task *)collective;
    struct run *run = &task->run;
    if (UNLIKELY(task->stray))
        return stop(task, FLOW_MISMATCH);
    run->traffic.budget = BUDGET;
    enum flow_result result = run_plans(task);
    if (run->board) {
        board_rouse(run->board);
        board_ring(run->board, collective->team);
    }
    /* A root that awaits no receipt still lets the loop turn, or it would not hear of a death. */
    if (UNLIKELY(result != FLOW_DONE || (run->has_omitted && !task->has_waited)))
        return stop(task, result);
    task->phase = TASK_DONE;
    collective->team->crew->calls++;
    return PROGRESS_DONE;
}

static bool is_ready(struct collective *collective, bool sleeping)
{
    struct task *task = (struct task *)collective;
    struct run *run = &task->run;
    if (run->traffic.budget <= 0)
        return true;
    if (sleeping && run->board) {
        board_doze(run->board);
        task->stray = task->stray || board_find_mismatch(run->board, &run->traffic);
    }
    return task->stray || run_is_ready(run);
}

static uint8_t *place(const struct collective *collective, size_t size)
{
    return run_place(&((const struct task *)collective)->run, size);
}

static void destroy(struct collective *collective)
{
    struct task *task = (struct task *)collective;
    if (UNLIKELY(task->phase != TASK_DONE))
        run_cancel(&task->run);
    if (task->scratch)
        free(task->scratch);
    if (task->on_heap)
        free(task);
}

static const struct runner runner = {advance, is_ready, place, destroy};

static size_t stream_size(const struct call *call, const struct team *team)
{
    size_t count = (size_t)team->members.count;
    if (call->kind != WEFT_COLL_ALLTOALL || call->size < STREAM_BLOCK_SIZE)
        return STREAM_SIZE;
    return MIN(STREAM_SIZE, STREAM_TOTAL_SIZE / count / count);
}

static void init(weft_ep_t *ep, struct task *task, weft_op_t *op)
{
    struct run *run = &task->run;
    run->traffic.collective.runner = &runner;
    run->traffic.collective.team = ep->team;
    run->traffic.collective.op = op;
    run->traffic.budget = 0;
    run->traffic.stream_size = stream_size(&task->call, ep->team);
    run->board = NULL;
    run->step = run->end = NULL;
    list_init(&run->sends);
    task->phase = TASK_PREPARING;
    task->stray = task->has_waited = run->has_omitted = false;
    task->next = 0;
    task->starved_since_ns = 0;
    task->scratch = NULL;
    task->scratch_size = 0;
}

/* A task that can run at once gets its first plan here, where a failure has done nothing. */
static weft_status_t launch(weft_ep_t *ep, struct task *task, weft_op_t *op, uint8_t *place,
                            size_t displaced)
{
    init(ep, task, op);
    weft_status_t status = list_empty(&ep->team->queue) ? begin_next_plan(task) : WEFT_OK;
    if (status)
        return status;
    if (displaced)
        memmove(place, task->call.src, displaced);
    schedule_start(&task->run.traffic.collective);
    return WEFT_OK;
}

OUT_OF_LINE static weft_status_t start_with_handle(weft_ep_t *ep, const struct task *draft,
                                                   uint8_t *place, size_t displaced,
                                                   weft_op_t **handle)
{
    weft_op_t *op;
    struct task *task = malloc(sizeof *task);
    weft_status_t status = task ? op_create(ep, &op) : WEFT_FAIL_MEMORY("a collective");
    if (status) {
        free(task);
        return status;
    }
    task->run.traffic.collective.head = draft->run.traffic.collective.head;
    task->run.traffic.reduction = draft->run.traffic.reduction;
    task->call = draft->call;
    task->on_heap = true;
    task->may_spin = false;
    status = launch(ep, task, op, place, displaced);
    if (!status)
        return op_return(op, 0, handle);
    op_discard(op);
    free(task);
    return status;
}

weft_status_t task_start(weft_ep_t *ep, struct task *task, uint8_t *place, size_t displaced,
                         weft_op_t **handle)
{
    struct team *team = ep->team;
    weft_status_t status = schedule_admit(team, (enum wire_call)task->call.kind, handle);
    if (!status && UNLIKELY(!team->crew))
        status = crew_create(team);
    if (status)
        return status;
    if (handle)
        return start_with_handle(ep, task, place, displaced, handle);
    weft_op_t op;
    op_init_here(&op, ep, endpoint_loop(ep));
    task->on_heap = false;
    task->may_spin = loop_may_spin(op.loop) && !ep->traced; /* a trace shows waits, not spins */
    status = launch(ep, task, &op, place, displaced);
    return status ? status : op_wait_here(&op);
}

weft_status_t task_take_over(weft_ep_t *ep, struct task *task, const struct coll_step *step,
                             const struct coll_step *end)
{
    struct run *run = &task->run;
    weft_op_t op;
    op_init_here(&op, ep, endpoint_loop(ep));
    init(ep, task, &op);
    task->on_heap = task->may_spin = false;
    task->phase = TASK_LAST_PIECE;
    run->board = ep->team->crew->board;
    run->spare = ep->team->crew->cache.outflows;
    run->step = step;
    run->end = end;
    run->entered = false;
    schedule_start(&run->traffic.collective);
    return op_wait_here(&op);
}
