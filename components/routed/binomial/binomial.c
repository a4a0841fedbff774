/* A binomial tree: the children of r are r + 2^k, for every 2^k above r. */
#include <weft/component/routed.h>

static int parent(const weft_route_t *route, int rank)
{
    (void)route;
    int highest_bit = 1;
    while (highest_bit <= rank / 2)
        highest_bit *= 2;
    return rank - highest_bit;
}

static int next_hop(const weft_route_t *route)
{
    return weft_route_tree(route, parent);
}

static const weft_routed_ops_t ops = {.struct_size = sizeof ops, .next_hop = next_hop};

WEFT_COMPONENT(routed, binomial, WEFT_ROUTED_VERSION, 10, 0,
               .summary = "a binomial tree: at most log2(ranks) connections a rank", .ops = &ops);
