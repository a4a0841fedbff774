/*
 * Several islands with several members. A call is made of parts within each island and parts
 * between them, which the other components plan (Karonis and others, "Exploiting hierarchy in
 * parallel computer networks to optimize collective operation performance", 2000). An island's
 * first member is its leader.
 */
#include "hier.h"

/* A ring takes a round for each member, so its blocks must be worth a message each. */
#define MIN_RING_BLOCK 256

/* The most bytes of a reduce-scatter that a member of a ring, or a leader, holds at once. */
#define MAX_RING_HELD ((size_t)4 << 20)
#define MAX_LEADER_HELD ((size_t)1 << 20)

struct config {
    uint64_t large_size;
};

static const weft_param_t params[] = {
    {"large_size", WEFT_PARAM_SIZE, 4, offsetof(struct config, large_size), "64K",
     "From this size, data no longer passes through one leader on each host.",
     .candidates = "16K,64K,256K"},
    {0},
};

static int island_size(const struct layout *layout, int island)
{
    return layout->starts[island + 1] - layout->starts[island];
}

static int place_of(const struct layout *layout, const weft_plan_t *call, int member)
{
    const int *island = layout->sorted + layout->starts[call->group.islands[member]];
    int place = 0;
    while (island[place] != member)
        place++;
    return place;
}

static bool survey(const weft_plan_t *call, struct layout *layout)
{
    const weft_coll_group_t *group = &call->group;
    size_t islands = (size_t)group->island_count;
    int *sorted = weft_plan_alloc(call, (size_t)group->count + 2 * islands + 1, sizeof(int));
    if (!sorted)
        return false;
    int *starts = sorted + group->count;
    int *filled = starts + islands + 1;
    *layout = (struct layout){sorted, starts, group->islands[group->self], 0, true, true};
    for (int member = 0; member < group->count; member++)
        starts[group->islands[member] + 1]++;
    for (size_t i = 1; i <= islands; i++)
        starts[i] += starts[i - 1];
    for (int member = 0; member < group->count; member++) {
        int island = group->islands[member];
        int at = starts[island] + filled[island]++;
        sorted[at] = member;
        layout->in_order &= at == member;
        layout->even &= island_size(layout, island) == island_size(layout, 0);
    }
    layout->place = place_of(layout, call, group->self);
    return true;
}

/*
 * Makes a group of the members at `marks` plus `shift` in `sorted`; without marks, of those from
 * `shift` on. If there is no memory, the call fails and no part is planned.
 */
static weft_coll_group_t group_of(const weft_plan_t *call, const struct layout *layout,
                                  const int *marks, int shift, int count, int self,
                                  int island_count)
{
    int *members = weft_plan_alloc(call, (size_t)count, sizeof *members);
    for (int i = 0; members && i < count; i++) {
        int member = layout->sorted[(marks ? marks[i] : i) + shift];
        members[i] = call->group.members ? call->group.members[member] : member;
    }
    return (weft_coll_group_t){count, self, members, island_count, NULL};
}

static weft_plan_t within_island(const weft_plan_t *call, const struct layout *layout,
                                 weft_coll_kind_t kind)
{
    weft_plan_t part = *call;
    part.struct_size = sizeof part;
    part.group = group_of(call, layout, NULL, layout->starts[layout->island],
                          island_size(layout, layout->island), layout->place, 1);
    part.kind = kind;
    part.root = 0;
    return part;
}

/* The part among one member of each island, whose indices in `sorted` are `marks` plus `shift`. */
static weft_plan_t among(const weft_plan_t *call, const struct layout *layout, const int *marks,
                         int shift)
{
    weft_plan_t part = *call;
    int count = call->group.island_count;
    part.struct_size = sizeof part;
    part.group = group_of(call, layout, marks, shift, count, layout->island, count);
    part.root = call->group.islands[call->root];
    return part;
}

/* The part among the members that have this one's place in their islands. */
static weft_plan_t between_islands(const weft_plan_t *call, const struct layout *layout)
{
    return among(call, layout, layout->starts, layout->place);
}

/* A barrier is the same, without data. */
static void allreduce_by_leaders(const weft_plan_t *call, const struct layout *layout)
{
    weft_plan_t part = within_island(call, layout, WEFT_COLL_REDUCE);
    weft_plan_delegate(&part);
    if (layout->place == 0) {
        weft_plan_t between = between_islands(call, layout);
        between.src = call->dst;
        weft_plan_delegate(&between);
    }
    part.kind = WEFT_COLL_BROADCAST;
    weft_plan_delegate(&part);
}

/*
 * Each member of an island takes a share, and reduces it with its like on the other islands
 * (Bayatpour and others, "Scalable reduction collectives with data partitioning-based multi-leader
 * design", 2017). So an island sends less than twice the buffer in all.
 */
static void allreduce_in_shares(const weft_plan_t *call, const struct layout *layout)
{
    size_t members = (size_t)island_size(layout, 0);
    size_t share = call->size / call->element / members * call->element;
    weft_spot_t own = call->dst + (size_t)layout->place * share;

    weft_plan_t part = within_island(call, layout, WEFT_COLL_REDUCE_SCATTER);
    part.size = part.stride = share;
    part.dst = own;
    weft_plan_delegate(&part);

    weft_plan_t between = between_islands(call, layout);
    between.size = share;
    between.src = between.dst = own;
    weft_plan_delegate(&between);

    part.kind = WEFT_COLL_ALLGATHER;
    part.src = own;
    part.dst = call->dst;
    weft_plan_delegate(&part);

    weft_plan_t rest = *call;
    rest.src += members * share;
    rest.dst += members * share;
    rest.size = rest.whole = call->size - members * share;
    if (rest.size)
        allreduce_by_leaders(&rest, layout);
}

static void broadcast_by_leaders(const weft_plan_t *call, const struct layout *layout)
{
    weft_plan_t part = within_island(call, layout, WEFT_COLL_BROADCAST);
    bool has_root = call->group.islands[call->root] == layout->island;
    part.root = has_root ? place_of(layout, call, call->root) : 0;
    bool leader_has_data = has_root && part.root == 0;
    if (has_root && !leader_has_data)
        weft_plan_delegate(&part);
    if (layout->place == 0) {
        weft_plan_t between = between_islands(call, layout);
        weft_plan_delegate(&between);
    }
    if (!has_root || leader_has_data)
        weft_plan_delegate(&part);
}

/* A tree's subtrees are ranges of members, so with the members sorted few edges leave an island. */
static void broadcast_in_order(const weft_plan_t *call, const struct layout *layout)
{
    weft_plan_t part = *call;
    int count = call->group.count;
    part.struct_size = sizeof part;
    part.group = group_of(call, layout, NULL, 0, count,
                          layout->starts[layout->island] + layout->place, count);
    part.root =
        layout->starts[call->group.islands[call->root]] + place_of(layout, call, call->root);
    weft_plan_delegate(&part);
}

static void reduce_by_leaders(const weft_plan_t *call, const struct layout *layout)
{
    const int self = call->group.self;
    const int roots_leader = layout->sorted[layout->starts[call->group.islands[call->root]]];
    weft_plan_t part = within_island(call, layout, WEFT_COLL_REDUCE);
    if (layout->place == 0 && self != call->root)
        part.dst = weft_plan_scratch(call, call->size);
    weft_plan_delegate(&part);
    if (layout->place == 0) {
        weft_plan_t between = between_islands(call, layout);
        between.src = between.dst = part.dst;
        weft_plan_delegate(&between);
    }
    if (self == roots_leader && self != call->root)
        weft_plan_send(call, call->root, part.dst, call->size);
    else if (self == call->root && self != roots_leader)
        weft_plan_receive(call, roots_leader, call->dst, call->size);
}

/* The islands must be in order, here and in the next two, so that each one's data lies together. */
static void allgather_by_leaders(const weft_plan_t *call, const struct layout *layout)
{
    const int islands = call->group.island_count;
    const int members = island_size(layout, layout->island);
    size_t *offsets = weft_plan_alloc(call, (size_t)islands + (size_t)members + 2, sizeof *offsets);
    if (!offsets)
        return;
    size_t *inner = offsets + islands + 1;
    for (int i = 0; i <= islands; i++)
        offsets[i] = gathered_offset(call, layout->starts[i]);
    for (int i = 0; i <= members; i++)
        inner[i] =
            gathered_offset(call, layout->starts[layout->island] + i) - offsets[layout->island];

    /* No gather takes a size for each member. */
    const bool is_varied = call->kind == WEFT_COLL_ALLGATHERV;
    weft_plan_t part = within_island(call, layout, is_varied ? call->kind : WEFT_COLL_GATHER);
    part.dst = call->dst + offsets[layout->island];
    part.dst_offsets = is_varied ? inner : NULL;
    weft_plan_delegate(&part);
    if (layout->place == 0) {
        weft_plan_t between = between_islands(call, layout);
        between.kind = WEFT_COLL_ALLGATHERV;
        between.size = between.whole = 0;
        between.src = part.dst;
        between.dst_offsets = offsets;
        weft_plan_delegate(&between);
    }
    part.kind = WEFT_COLL_BROADCAST;
    part.dst = call->dst;
    part.size = part.whole = offsets[islands];
    weft_plan_delegate(&part);
}

static void reduce_scatter_by_leaders(const weft_plan_t *call, const struct layout *layout)
{
    weft_plan_t part = within_island(call, layout, WEFT_COLL_REDUCE);
    part.size = part.whole = (size_t)call->group.count * call->size;
    part.dst = weft_plan_scratch(call, layout->place == 0 ? part.size : 0);
    weft_plan_delegate(&part);
    if (layout->place == 0) {
        weft_plan_t between = between_islands(call, layout);
        between.kind = WEFT_COLL_ALLREDUCE;
        between.size = between.whole = part.size;
        between.src = between.dst = part.dst;
        weft_plan_delegate(&between);
    }
    part.kind = WEFT_COLL_SCATTER;
    part.size = part.whole = call->size;
    part.src = part.dst + (size_t)layout->starts[layout->island] * call->size;
    part.dst = call->dst;
    weft_plan_delegate(&part);
}

/*
 * Each island scans its own data. Its last member then has the island's total, learns that of the
 * earlier islands, and gives it to the others to put in front.
 */
static void scan_by_islands(const weft_plan_t *call, const struct layout *layout)
{
    const bool exclusive = call->kind == WEFT_COLL_EXSCAN;
    const bool has_result = !exclusive || layout->place > 0;
    const int last = island_size(layout, layout->island) - 1;
    const weft_spot_t earlier = weft_plan_scratch(call, call->size);
    weft_spot_t total = call->dst;
    if (exclusive && layout->place == last) {
        total = weft_plan_scratch(call, call->size);
        weft_plan_copy(call, total, call->src, call->size);
    }
    /* A member ends one piece's parts before it begins the next's, so they form no pipeline. */
    weft_plan_t part = within_island(call, layout, call->kind);
    part.whole = part.size;
    weft_plan_delegate(&part);
    if (layout->place == last) {
        if (exclusive && has_result)
            weft_plan_combine(call, total, call->dst, total, call->size);
        weft_plan_t between = among(call, layout, layout->starts + 1, -1);
        between.kind = WEFT_COLL_EXSCAN;
        between.whole = between.size;
        between.src = total;
        between.dst = earlier;
        weft_plan_delegate(&between);
    }
    if (layout->island == 0)
        return;
    part.kind = WEFT_COLL_BROADCAST;
    part.root = last;
    part.dst = earlier;
    weft_plan_delegate(&part);
    if (has_result)
        weft_plan_combine(call, call->dst, earlier, call->dst, call->size);
    else
        weft_plan_copy(call, call->dst, earlier, call->size);
}

/* Whether blocks of `total` bytes in all are large enough for a ring. */
static bool fills_ring(const weft_plan_t *call, const struct config *config, size_t total)
{
    return total >= config->large_size && total / (size_t)call->group.count >= MIN_RING_BLOCK;
}

/* A ring moves at the pace of its largest block. */
static bool has_like_blocks(const weft_plan_t *call, size_t total)
{
    const size_t mean = total / (size_t)call->group.count;
    for (int member = 0; member < call->group.count; member++)
        if ((gathered_offset(call, member + 1) - gathered_offset(call, member)) / 4 > mean)
            return false;
    return true;
}

static algorithm_fn *choose_allgather(const weft_plan_t *call, const struct layout *layout,
                                      const struct config *config)
{
    const size_t total = gathered_offset(call, call->group.count);
    if (fills_ring(call, config, total) && has_like_blocks(call, total))
        return ring_allgather;
    return layout->in_order ? allgather_by_leaders : NULL;
}

static algorithm_fn *choose_reduce_scatter(const weft_plan_t *call, const struct layout *layout,
                                           const struct config *config)
{
    const size_t total = (size_t)call->group.count * call->size;
    if (fills_ring(call, config, total))
        return call->commutative && total <= MAX_RING_HELD ? ring_reduce_scatter : NULL;
    return layout->in_order && call->stride == call->size && total <= MAX_LEADER_HELD
               ? reduce_scatter_by_leaders
               : NULL;
}

static algorithm_fn *choose(const weft_plan_t *call, const struct layout *layout)
{
    const struct config *config = weft_component_config(call->component);
    bool small = call->whole < config->large_size;
    bool may_regroup = call->commutative || layout->in_order;
    switch (call->kind) {
    case WEFT_COLL_BARRIER:
        return allreduce_by_leaders;
    case WEFT_COLL_BROADCAST:
        return small ? broadcast_by_leaders : broadcast_in_order;
    case WEFT_COLL_ALLREDUCE:
        if (!may_regroup)
            return NULL;
        if (small || layout->even)
            return small ? allreduce_by_leaders : allreduce_in_shares;
        return call->commutative && fills_ring(call, config, call->size) ? ring_allreduce : NULL;
    case WEFT_COLL_REDUCE:
        return may_regroup ? reduce_by_leaders : NULL;
    case WEFT_COLL_ALLGATHER:
    case WEFT_COLL_ALLGATHERV:
        return choose_allgather(call, layout, config);
    case WEFT_COLL_REDUCE_SCATTER:
        return choose_reduce_scatter(call, layout, config);
    case WEFT_COLL_SCAN:
    case WEFT_COLL_EXSCAN:
        /* A call that is large for each member fills a pipeline through them all. */
        return layout->in_order && call->whole / (size_t)call->group.count < config->large_size
                   ? scan_by_islands
                   : NULL;
    default:
        return NULL;
    }
}

static bool plan(const weft_plan_t *call)
{
    struct layout layout;
    algorithm_fn *algorithm = survey(call, &layout) ? choose(call, &layout) : NULL;
    if (algorithm)
        algorithm(call, &layout);
    return algorithm;
}

static const char *decline(const weft_component_t *component, const weft_coll_group_t *group)
{
    (void)component;
    if (group->island_count == 1)
        return "the members all map each other's memory";
    return group->island_count == group->count ? "no two members map each other's memory" : NULL;
}

static const weft_coll_ops_t ops = {.struct_size = sizeof ops, .plan = plan, .decline = decline};

WEFT_COMPONENT(coll, hier, WEFT_COLL_VERSION, 80, 0,
               .summary = "several hosts: first within each, then between them", .ops = &ops,
               .params = params, .config_size = sizeof(struct config));
