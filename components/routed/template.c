/*
 * The routed component "TEMPLATE": a working tree, in which ranks form groups. A group's first rank
 * relays for the others, and is itself joined to rank 0.
 *
 * A routed component only names the next hop. Any tree needs just a `parent` function, and then
 * routes round lost ranks by itself; for another shape, answer in `next_hop`.
 * <weft/component/routed.h> has the whole contract.
 *
 * Try it:  weft-check routed TEMPLATE
 */
#include <weft/component/routed.h>

/* Each row of `params` fills a field. Users set this one as routed_TEMPLATE_group. */
struct config {
    int64_t group;
};

static const weft_param_t params[] = {
    {.name = "group",
     .help = "Consecutive ranks that share a relay, such as those of one host",
     .type = WEFT_PARAM_INT,
     .offset = offsetof(struct config, group),
     .level = 4,
     .default_value = "4",
     .min = "1"},
    {0},
};

static int parent(const weft_route_t *route, int rank)
{
    const struct config *config = weft_component_config(route->component);
    int place = (int)(rank % config->group);
    return place ? rank - place : 0;
}

static int next_hop(const weft_route_t *route)
{
    return weft_route_tree(route, parent);
}

static const weft_routed_ops_t ops = {.struct_size = sizeof ops, .next_hop = next_hop};

/* At priority 5 it serves only when named. Above 50 it would be the default. */
WEFT_COMPONENT(routed, TEMPLATE, WEFT_ROUTED_VERSION, 5, 0, .summary = "a relay for each group",
               .ops = &ops, .params = params, .config_size = sizeof(struct config));
