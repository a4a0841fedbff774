/* The coll component "faulty", which breaks the contract in the way that COLL_FAULT names. */
#include <weft/component/coll.h>

#include <stdlib.h>
#include <string.h>

struct config {
    uint64_t limit;
};

static const weft_param_t params[] = {
    {"limit", WEFT_PARAM_SIZE, 4, offsetof(struct config, limit), "5000", "Where it goes wrong.",
     .candidates = "1K,5000"},
    {0},
};

static bool is(const char *fault)
{
    const char *wanted = getenv("COLL_FAULT");
    return wanted && strcmp(wanted, fault) == 0;
}

/* Each member starts from its own data, and so groups the operands in a way of its own. */
static void reduce_outwards(const weft_plan_t *call)
{
    weft_spot_t result = weft_plan_scratch(call, call->size);
    weft_plan_copy(call, result, call->src, call->size);
    for (int member = 0; member < call->group.count; member++)
        if (member != call->group.self)
            weft_plan_send(call, member, call->src, call->size);
    for (int member = call->group.self - 1; member >= 0; member--)
        weft_plan_prepend(call, member, result, result, call->size);
    for (int member = call->group.self + 1; member < call->group.count; member++)
        weft_plan_append(call, member, result, result, call->size);
    weft_plan_wait(call);
    weft_plan_copy(call, call->dst, result, call->size);
}

/* It is right, unless the member's own data is overwritten before it is used. */
static void scan_through_dst(const weft_plan_t *call)
{
    const int self = call->group.self;
    if (self > 0) {
        weft_plan_receive(call, self - 1, call->dst, call->size);
        weft_plan_combine(call, call->dst, call->dst, call->src, call->size);
    } else {
        weft_plan_copy(call, call->dst, call->src, call->size);
    }
    if (self + 1 < call->group.count)
        weft_plan_send(call, self + 1, call->dst, call->size);
}

static void reverse(weft_plan_t *call)
{
    int count = call->group.count;
    int *members = weft_plan_alloc(call, (size_t)count, sizeof *members);
    for (int i = 0; members && i < count; i++)
        members[i] = count - 1 - i;
    call->group = (weft_coll_group_t){count, count - 1 - call->group.self, members, count, NULL};
}

static bool drops_a_byte(const weft_plan_t *call)
{
    const struct config *config = weft_component_config(call->component);
    return is("size") || (is("threshold") && call->size == config->limit) ||
           (is("piece") && call->size < call->whole) || (is("team") && call->group.count == 3) ||
           (is("islands") && call->group.island_count > 1) ||
           (is("root") && call->root == call->group.count - 1);
}

static bool plan(const weft_plan_t *asked)
{
    weft_plan_t call = *asked;
    if (is("idle"))
        return false;
    if (call.kind == WEFT_COLL_BARRIER && is("barrier"))
        return true;
    if (call.kind == WEFT_COLL_ALLREDUCE && is("bits")) {
        reduce_outwards(&call);
        return true;
    }
    if (call.kind == WEFT_COLL_SCAN && is("in-place")) {
        scan_through_dst(&call);
        return true;
    }
    if (call.kind == WEFT_COLL_ALLREDUCE && is("order"))
        reverse(&call);
    if (call.kind == WEFT_COLL_BROADCAST && call.size && drops_a_byte(&call))
        call.size--;
    if (call.kind == WEFT_COLL_GATHER && is("bounds"))
        call.size++;
    if (call.kind == WEFT_COLL_BROADCAST && is("unmatched") && call.size &&
        call.group.self == call.root)
        call.size--;
    if (is("self"))
        weft_plan_send(&call, call.group.self, call.src, 0);
    weft_plan_standard(&call, WEFT_COLL_FEW_ROUNDS, 2);
    return true;
}

static const char *decline(const weft_component_t *component, const weft_coll_group_t *group)
{
    (void)component, (void)group;
    return is("decline") ? "it likes no group" : NULL;
}

static const weft_coll_ops_t ops = {.struct_size = sizeof ops, .plan = plan, .decline = decline};

WEFT_COMPONENT(coll, faulty, WEFT_COLL_VERSION, 1, 0, .ops = &ops, .params = params,
               .config_size = sizeof(struct config));
