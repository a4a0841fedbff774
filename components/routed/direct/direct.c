/* Every message goes straight to its addressee. */
#include <weft/component/routed.h>

static int next_hop(const weft_route_t *route)
{
    return route->to;
}

static const weft_routed_ops_t ops = {.struct_size = sizeof ops, .next_hop = next_hop};

WEFT_COMPONENT(routed, direct, WEFT_ROUTED_VERSION, 50, 0,
               .summary = "no relays: a connection for each pair that talks", .ops = &ops);
