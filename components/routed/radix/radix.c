/* A tree of fanout k: the children of r, on level L, are r + i * k^L for i from 1 to k. */
#include <weft/component/routed.h>

struct config {
    int64_t fanout;
};

static const weft_param_t params[] = {
    {"fanout", WEFT_PARAM_INT, 4, offsetof(struct config, fanout), "16",
     "Children of each rank in the tree; 1 makes a chain", .min = "1", .max = "65536"},
    {0},
};

static int parent(const weft_route_t *route, int rank)
{
    const struct config *config = weft_component_config(route->component);
    if (config->fanout == 1)
        return rank - 1;
    /* Find the level above the rank's: where it starts, and how wide it is. */
    int64_t first = 0;
    int64_t width = 1;
    while (rank >= first + width + width * config->fanout) {
        first += width;
        width *= config->fanout;
    }
    return (int)(first + (rank - first) % width);
}

static int next_hop(const weft_route_t *route)
{
    return weft_route_tree(route, parent);
}

static const weft_routed_ops_t ops = {.struct_size = sizeof ops, .next_hop = next_hop};

WEFT_COMPONENT(routed, radix, WEFT_ROUTED_VERSION, 20, 0,
               .summary = "a tree in which each rank has routed_radix_fanout children", .ops = &ops,
               .params = params, .config_size = sizeof(struct config));
