#include "framework/coll/plan.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define MAX_DEPTH 8
#define SCRATCH_ALIGNMENT ((size_t)64)

/* A piece stays in the cache while it is worked on, and is a stage of a pipeline. */
#define PIECE ((size_t)512 << 10)
#define MAX_PIECE ((size_t)4 << 20)

/* Beside a broadcast of this size, receipts cost little. */
#define LARGE_BROADCAST ((size_t)256 << 10)

struct span {
    weft_spot_t start;
    size_t size;
};

struct allocation {
    struct allocation *next;
    max_align_t bytes[];
};

struct weft_plan_state {
    const struct planners *planners;
    struct coll_plan *plan;
    size_t capacity;
    struct span src;
    struct span dst;
    bool reduces;
    bool sending; /* there has been a send since the last wait */
    unsigned depth;
    struct allocation *allocations;
    weft_status_t status; /* the first failure */
};

static void reject(const weft_plan_t *plan, const char *fault)
{
    if (!plan->state->status)
        plan->state->status =
            WEFT_FAIL(WEFT_ERR_COMPONENT, "the coll component %s planned %s",
                      plan->component ? weft_component_name(plan->component) : "of Weft's", fault);
}

static void run_short(struct weft_plan_state *state)
{
    if (!state->status)
        state->status = WEFT_FAIL_MEMORY("the plan of a collective");
}

static void append(struct weft_plan_state *state, struct coll_step step)
{
    struct coll_plan *plan = state->plan;
    if (plan->count == state->capacity) {
        size_t capacity = MAX(2 * state->capacity, 4);
        struct coll_step *steps = reallocarray(plan->steps, capacity, sizeof step);
        if (!steps) {
            run_short(state);
            return;
        }
        plan->steps = steps;
        state->capacity = capacity;
    }
    plan->steps[plan->count++] = step;
}

static bool holds(struct span span, weft_spot_t spot, size_t size)
{
    return spot - span.start <= span.size && size <= span.size - (spot - span.start);
}

static bool is_writable(const struct weft_plan_state *state, weft_spot_t spot, size_t size)
{
    return holds(state->dst, spot, size) ||
           holds((struct span){SPOT_OF(BUFFER_SCRATCH), state->plan->scratch_size}, spot, size);
}

static bool is_readable(const struct weft_plan_state *state, weft_spot_t spot, size_t size)
{
    return holds(state->src, spot, size) || is_writable(state, spot, size);
}

static const char *find_fault(const weft_plan_t *plan, const struct coll_step *step)
{
    const struct weft_plan_state *state = plan->state;
    if (step->kind != STEP_LOCAL &&
        (step->member < 0 || step->member >= plan->group.count || step->member == plan->group.self))
        return "a message with no other member of its group";
    if (!step->size)
        return NULL;
    if (step->kind != STEP_SEND && !is_writable(state, step->to, step->size))
        return "a write outside the destination and the scratch memory";
    if ((step->kind != STEP_RECEIVE && !is_readable(state, step->from, step->size)) ||
        (step->blend && !is_readable(state, step->other, step->size)))
        return "a read outside the buffers";
    if (step->blend && (!state->reduces || !plan->element || step->size % plan->element))
        return "a reduction of what is not whole elements";
    return NULL;
}

static void add(const weft_plan_t *plan, struct coll_step step)
{
    const char *fault = find_fault(plan, &step);
    if (fault) {
        reject(plan, fault);
        return;
    }
    if (step.kind != STEP_LOCAL && plan->group.members)
        step.member = plan->group.members[step.member];
    if (!step.size)
        step = (struct coll_step){.kind = step.kind, .member = step.member};
    if (step.size || step.kind != STEP_LOCAL)
        append(plan->state, step);
}

void weft_plan_send(const weft_plan_t *plan, int member, weft_spot_t from, size_t size)
{
    add(plan, (struct coll_step){STEP_SEND, BLEND_NONE, member, .size = size, .from = from});
    plan->state->sending = true;
}

void weft_plan_wait(const weft_plan_t *plan)
{
    if (plan->state->sending)
        append(plan->state, (struct coll_step){.kind = STEP_WAIT});
    plan->state->sending = false;
}

void weft_plan_receive(const weft_plan_t *plan, int member, weft_spot_t to, size_t size)
{
    add(plan, (struct coll_step){STEP_RECEIVE, BLEND_NONE, member, .size = size, .to = to});
}

void weft_plan_prepend(const weft_plan_t *plan, int member, weft_spot_t to, weft_spot_t other,
                       size_t size)
{
    add(plan, (struct coll_step){STEP_RECEIVE, BLEND_INPUT_FIRST, member, .size = size, .to = to,
                                 .other = other});
}

void weft_plan_append(const weft_plan_t *plan, int member, weft_spot_t to, weft_spot_t other,
                      size_t size)
{
    add(plan, (struct coll_step){STEP_RECEIVE, BLEND_INPUT_SECOND, member, .size = size, .to = to,
                                 .other = other});
}

void weft_plan_copy(const weft_plan_t *plan, weft_spot_t to, weft_spot_t from, size_t size)
{
    if (to != from)
        add(plan, (struct coll_step){STEP_LOCAL, BLEND_NONE, .size = size, .from = from, .to = to});
}

void weft_plan_combine(const weft_plan_t *plan, weft_spot_t to, weft_spot_t first,
                       weft_spot_t second, size_t size)
{
    add(plan, (struct coll_step){STEP_LOCAL, BLEND_INPUT_FIRST, .size = size, .from = first,
                                 .to = to, .other = second});
}

weft_spot_t weft_plan_scratch(const weft_plan_t *plan, size_t size)
{
    size_t *used = &plan->state->plan->scratch_size;
    weft_spot_t spot = SPOT_OF(BUFFER_SCRATCH) + *used;
    if (size > WEFT_PLAN_MAX_SCRATCH - *used)
        reject(plan, "more scratch memory than WEFT_PLAN_MAX_SCRATCH");
    else
        *used += roundup(size, SCRATCH_ALIGNMENT);
    return spot;
}

void *weft_plan_alloc(const weft_plan_t *plan, size_t count, size_t size)
{
    size_t bytes;
    struct allocation *made = __builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX
                                  ? NULL
                                  : calloc(1, sizeof *made + bytes);
    if (!made) {
        run_short(plan->state);
        return NULL;
    }
    made->next = plan->state->allocations;
    plan->state->allocations = made;
    return made->bytes;
}

/* Returns the component that has planned the call, or NULL. */
static const weft_component_t *ask_planners(weft_plan_t *call)
{
    const struct planners *planners = call->state->planners;
    for (size_t i = 0; i < planners->count; i++) {
        const struct planner *planner = &planners->items[i];
        call->component = planner->component;
        if (planner->ops.decline && planner->ops.decline(planner->component, &call->group))
            continue;
        size_t before = call->state->plan->count;
        if (planner->ops.plan(call))
            return planner->component;
        if (call->state->plan->count != before)
            reject(call, "steps for a call that it then declined");
    }
    call->component = NULL;
    weft_plan_standard(call,
                       call->whole < FALLBACK_LARGE ? WEFT_COLL_FEW_ROUNDS : WEFT_COLL_FEW_BYTES,
                       FALLBACK_RADIX);
    return NULL;
}

void weft_plan_delegate(const weft_plan_t *part)
{
    weft_plan_t call = {0};
    memcpy(&call, part, MIN(part->struct_size, sizeof call));
    call.struct_size = sizeof call;
    struct weft_plan_state *state = part->state;
    if (state->depth == MAX_DEPTH)
        reject(part, "parts within parts without end");
    if (state->status)
        return;
    state->depth++;
    ask_planners(&call);
    state->depth--;
    weft_plan_wait(part);
}

static bool needs_every_member(weft_coll_kind_t kind)
{
    return kind != WEFT_COLL_BROADCAST && kind != WEFT_COLL_GATHER && kind != WEFT_COLL_SCATTER &&
           kind != WEFT_COLL_REDUCE && kind != WEFT_COLL_SCAN && kind != WEFT_COLL_EXSCAN;
}

static bool is_small_broadcast(const weft_plan_t *call)
{
    return call->kind == WEFT_COLL_BROADCAST && call->whole < LARGE_BROADCAST &&
           !call->group.members;
}

/*
 * A broadcast ends on a member only if the root makes the same call. If it ends on the root only
 * when member 0 does too, a mismatch must fail the call somewhere. So that receipt is enough.
 */
static bool is_optional(const weft_plan_t *call, int sender, int receiver)
{
    return is_small_broadcast(call) && (sender != 0 || receiver != call->root);
}

/*
 * Where data flows one way between two members, the receiver sends an empty message first, and the
 * sender waits for it last. So both see a mismatch, and a sender cannot run ahead through many
 * calls and fill the other's memory. The receiver's waits cover its receipts, which is safe because
 * an empty send ends without its receiver, by message or on a board.
 */
static void add_receipts(const weft_plan_t *call)
{
    struct coll_plan *plan = call->state->plan;
    const size_t count = plan->count;
    const int self = call->group.self;
    /* Member 0 owes the root of a small broadcast a receipt, even if it is not the root's child. */
    int witnessed = -1;
    if (is_small_broadcast(call) && call->root != 0 && (self == 0 || self == call->root))
        witnessed = call->root - self;
    int members = witnessed + 1;
    for (size_t i = 0; i < count; i++)
        members = MAX(members, plan->steps[i].member + 1);
    uint8_t *kinds = weft_plan_alloc(call, (size_t)members, sizeof *kinds);
    struct coll_step *steps = weft_plan_alloc(call, count, sizeof *steps);
    if (!kinds || !steps)
        return;
    for (size_t i = 0; i < count; i++) {
        steps[i] = plan->steps[i];
        if (steps[i].kind == STEP_SEND || steps[i].kind == STEP_RECEIVE)
            kinds[steps[i].member] |= (uint8_t)(1U << steps[i].kind);
    }
    if (witnessed >= 0 && !kinds[witnessed])
        kinds[witnessed] = (uint8_t)(1U << (self == 0 ? STEP_RECEIVE : STEP_SEND));

    plan->count = 0;
    for (int member = 0; member < members; member++)
        if (kinds[member] == 1U << STEP_RECEIVE)
            append(call->state, (struct coll_step){STEP_SEND, .member = member,
                                                   .is_optional = is_optional(call, self, member)});
    for (size_t i = 0; i < count; i++)
        append(call->state, steps[i]);
    for (int member = 0; member < members; member++)
        if (kinds[member] == 1U << STEP_SEND)
            append(call->state, (struct coll_step){STEP_RECEIVE, .member = member,
                                                   .is_optional = is_optional(call, member, self)});
}

weft_status_t plan_make(const struct planners *planners, const weft_plan_t *call, size_t src_extent,
                        size_t dst_extent, struct coll_plan *plan)
{
    *plan = (struct coll_plan){0};
    struct weft_plan_state state = {.planners = planners,
                                    .plan = plan,
                                    .src = {call->src, src_extent},
                                    .dst = {call->dst, dst_extent},
                                    .reduces = call->kind >= WEFT_COLL_ALLREDUCE};
    weft_plan_t asked = *call;
    asked.struct_size = sizeof asked;
    asked.state = &state;
    plan->author = ask_planners(&asked);
    if (plan->count && plan->steps[plan->count - 1].kind == STEP_WAIT)
        plan->count--;
    if (!needs_every_member(call->kind))
        add_receipts(&asked);

    for (struct allocation *next; state.allocations; state.allocations = next) {
        next = state.allocations->next;
        free(state.allocations);
    }
    if (state.status)
        plan_fini(plan);
    return state.status;
}

void plan_fini(struct coll_plan *plan)
{
    free(plan->steps);
    *plan = (struct coll_plan){0};
}

size_t plan_piece_size(weft_coll_kind_t kind, int members, size_t element)
{
    /* An allreduce shares its piece among the members. Each share should be worth a message. */
    size_t shared = members < 16 ? (size_t)MAX(members, 2) * (PIECE / 2) : MAX_PIECE;
    size_t piece = PIECE;
    if (kind == WEFT_COLL_ALLREDUCE)
        piece = shared;
    else if (kind == WEFT_COLL_REDUCE_SCATTER)
        piece = shared / (size_t)members;
    else if (kind != WEFT_COLL_BROADCAST && kind < WEFT_COLL_ALLREDUCE)
        return SIZE_MAX;
    return MAX(piece - piece % element, element);
}
