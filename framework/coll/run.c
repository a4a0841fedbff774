#include "framework/coll/run.h"

#include "framework/coll/crew.h"

#define LOCAL_PART ((size_t)1 << 20)

static inline struct edge *edge_to(const struct run *run, int member)
{
    return run->board ? run->board->by_member[member] : NULL;
}

static enum flow_result push(struct run *run, struct outflow *flow)
{
    struct edge *edge = edge_to(run, flow->member);
    return edge ? board_send(run->board, edge, &run->traffic, flow)
                : post_send(&run->traffic, flow);
}

/* The first unfinished flow to a member, from `node` on. */
static struct outflow *find_send(const struct run *run, struct list *node, int member)
{
    for (; node != &run->sends; node = node->next)
        if (CONTAINER_OF(node, struct outflow, node)->member == member)
            return CONTAINER_OF(node, struct outflow, node);
    return NULL;
}

/* Returns FLOW_DONE unless it has failed. */
OUT_OF_LINE static enum flow_result keep_send(struct run *run, const struct outflow *begun,
                                              bool is_blocked)
{
    struct outflow *flow = run->spare;
    memcpy(flow, begun, offsetof(struct outflow, behind));
    flow->behind = find_send(run, run->sends.next, flow->member);
    flow->sending.queued = false;
    flow->sending.failure = WEFT_OK;
    enum flow_result result = is_blocked || flow->behind ? FLOW_BLOCKED : push(run, flow);
    if (result != FLOW_BLOCKED)
        return result;
    run->spare++;
    list_append(&run->sends, &flow->node);
    return FLOW_DONE;
}

/* A flow that the board takes at once is not kept. */
static inline enum flow_result begin_send(struct run *run, const struct coll_step *step)
{
    struct outflow flow;
    flow.member = step->member;
    flow.at = run_address(run, step->from);
    flow.left = step->size;
    flow.state = OUTFLOW_UNBEGUN;
    struct edge *edge = edge_to(run, step->member);
    bool tries = edge && !find_send(run, run->sends.next, step->member);
    if (tries && board_send(run->board, edge, &run->traffic, &flow) == FLOW_DONE)
        return FLOW_DONE;
    return keep_send(run, &flow, tries);
}

OUT_OF_LINE static enum flow_result push_sends(struct run *run)
{
    LIST_EACH_ITEM (struct outflow, flow, node, &run->sends) {
        enum flow_result result = flow->behind ? FLOW_BLOCKED : push(run, flow);
        if (result == FLOW_BLOCKED)
            continue;
        if (result != FLOW_DONE)
            return result;
        struct outflow *next = find_send(run, flow->node.next, flow->member);
        if (next)
            next->behind = false;
        list_remove(&flow->node);
    }
    return list_empty(&run->sends) ? FLOW_DONE : FLOW_BLOCKED;
}

static enum flow_result work_locally(struct run *run, const uint8_t *input)
{
    struct inflow *flow = &run->inflow;
    while (inflow_left(flow)) {
        if (run->traffic.budget <= 0)
            return FLOW_BLOCKED;
        inflow_take(&run->traffic, flow, input + flow->done,
                    flow_part(&run->traffic, inflow_left(flow), LOCAL_PART));
    }
    return FLOW_DONE;
}

static inline enum flow_result take_step(struct run *run, const struct coll_step *step)
{
    if (step->kind == STEP_SEND)
        return begin_send(run, step);
    if (step->kind == STEP_WAIT)
        return list_empty(&run->sends) ? FLOW_DONE : push_sends(run);
    if (!run->entered)
        run->inflow = (struct inflow){run_address(run, step->to), run_address(run, step->other),
                                      step->blend, .size = step->size};
    run->entered = true;
    if (step->kind == STEP_LOCAL)
        return work_locally(run, run_address(run, step->from));
    struct edge *edge = edge_to(run, step->member);
    return edge ? board_receive(run->board, edge, &run->traffic, &run->inflow)
                : post_receive(&run->traffic, &run->inflow, step->member);
}

/*
 * The leeway that an optional receipt renews, or NULL. On a board a receipt costs little, and
 * nothing would show a note that is never taken, so none is left out there.
 */
static inline uint32_t *leeway_of(const struct run *run, const struct coll_step *step)
{
    if (LIKELY(!step->is_optional) || edge_to(run, step->member))
        return NULL;
    struct leeway *leeway = &run->traffic.collective.team->crew->leeways[step->member];
    return step->kind == STEP_SEND ? &leeway->theirs : &leeway->own;
}

enum flow_result run_advance(struct run *run)
{
    enum flow_result result = list_empty(&run->sends) ? FLOW_DONE : push_sends(run);
    if (result > FLOW_BLOCKED)
        return result;
    for (; run->step < run->end; run->step++) {
        uint32_t *leeway = leeway_of(run, run->step);
        if (leeway && post_spend_leeway(&run->traffic, leeway)) {
            run->has_omitted = true;
            continue;
        }
        if ((result = take_step(run, run->step)) != FLOW_DONE)
            return result;
        if (leeway)
            *leeway = post_leeway(&run->traffic);
        run->entered = false;
    }
    return list_empty(&run->sends) ? FLOW_DONE : FLOW_BLOCKED;
}

static bool is_receiving(const struct run *run)
{
    return run->step < run->end && run->step->kind == STEP_RECEIVE;
}

int run_awaited(const struct run *run)
{
    assert(is_receiving(run) || !list_empty(&run->sends));
    return is_receiving(run) ? run->step->member
                             : CONTAINER_OF(run->sends.next, struct outflow, node)->member;
}

bool run_is_ready(const struct run *run)
{
    if (is_receiving(run) && edge_to(run, run->step->member) && board_has_news(run->board))
        return true;
    LIST_EACH_ITEM (const struct outflow, flow, node, &run->sends) {
        const struct edge *edge = edge_to(run, flow->member);
        if (edge && !flow->behind && board_has_room(edge))
            return true;
    }
    return false;
}

uint8_t *run_place(const struct run *run, size_t size)
{
    return is_receiving(run) && run->entered && !edge_to(run, run->step->member)
               ? post_place(&run->traffic, &run->inflow, size)
               : NULL;
}

void run_cancel(struct run *run)
{
    if (run->board)
        board_withdraw(run->board);
    LIST_EACH_ITEM (struct outflow, flow, node, &run->sends)
        sending_cancel(&flow->sending);
}
