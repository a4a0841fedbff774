/*
 * Decides when a sender is held back, and keeps that from starving a receive.
 *
 * A flow is in order, so a message that the program waits for may lie behind many that it does not
 * want yet. The hold is then lifted, and what comes in meanwhile is a loan from rml_awaited_size,
 * which all senders share. Once that is used up, the receive fails.
 *
 * A posted receive does not show that the program is stuck: it may be taking the kept messages at
 * its own pace, which is what the hold is for. So the hold is lifted at once only for an endless
 * wait that names the sender, and otherwise when no kept message has been taken for rml_hold_time.
 * That time is counted in ticks of a timer, so that time outside Weft hardly counts.
 */
#include "framework/rml/state.h"

#include <assert.h>

#define LIFT_TICKS 10
#define FAIL_TICKS (5 * LIFT_TICKS)

static bool is_over_cap(const struct flow *flow)
{
    const struct rml *rml = flow->peer->rml;
    return flow->hold.kept > rml->config->unexpected_size && !rml->closing;
}

static bool is_lifted(const struct holding *hold)
{
    return hold->endless_waits || hold->overdue;
}

static bool can_lend(const struct rml *rml)
{
    return rml->lent < rml->config->awaited_size;
}

bool hold_applies(const struct flow *flow)
{
    return is_over_cap(flow) && !(is_lifted(&flow->hold) && can_lend(flow->peer->rml));
}

static void resume_sender(struct flow *flow)
{
    if (flow->owed && !hold_applies(flow))
        flow_schedule(flow);
}

static void keep_ticking(struct rml *rml)
{
    if (!rml->ticking)
        weft_timer_start(rml->hold_timer, rml->config->hold_time_ns / LIFT_TICKS);
    rml->ticking = true;
}

void hold_add(struct flow *flow, uint32_t size)
{
    struct holding *hold = &flow->hold;
    uint64_t cost = (uint64_t)size + MESSAGE_COST;
    if (hold->loan || (is_lifted(hold) && is_over_cap(flow))) {
        hold->loan += cost;
        flow->peer->rml->lent += cost;
    }
    hold->kept += cost;
    if (is_over_cap(flow))
        keep_ticking(flow->peer->rml);
}

void hold_remove(struct flow *flow, uint32_t size, bool was_kept)
{
    struct holding *hold = &flow->hold;
    uint64_t cost = (uint64_t)size + MESSAGE_COST;
    uint64_t repaid = cost < hold->loan ? cost : hold->loan;
    assert(hold->kept >= cost);
    hold->kept -= cost;
    hold->loan -= repaid;
    flow->peer->rml->lent -= repaid;
    if (was_kept || !is_over_cap(flow)) {
        hold->overdue = false;
        hold->idle_ticks = hold->starved_ticks = 0;
    }
    resume_sender(flow);
}

void hold_count_wait(struct rml_peer *sender, int change)
{
    struct flow *flow = &sender->flows[FLOW_PROGRAM];
    flow->hold.endless_waits += change;
    if (is_over_cap(flow))
        resume_sender(flow);
}

static void review(struct flow *flow)
{
    struct holding *hold = &flow->hold;
    if (hold->idle_ticks < LIFT_TICKS)
        hold->idle_ticks++;
    hold->overdue = hold->idle_ticks == LIFT_TICKS && match_awaits(flow->peer);
    if (can_lend(flow->peer->rml)) {
        hold->starved_ticks = 0;
    } else if (hold->overdue && ++hold->starved_ticks == FAIL_TICKS) {
        hold->starved_ticks = 0;
        match_starve(flow->peer);
    }
    resume_sender(flow);
}

void holds_tick(struct rml *rml)
{
    rml->ticking = false;
    if (rml->stopped)
        return;
    LIST_EACH (node, &rml->living) {
        struct flow *flow = &CONTAINER_OF(node, struct rml_peer, node)->flows[FLOW_PROGRAM];
        if (is_over_cap(flow)) {
            review(flow);
            keep_ticking(rml);
        }
    }
}
