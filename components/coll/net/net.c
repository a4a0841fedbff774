/* Any group, by messages: few rounds for small data, and few bytes for large. */
#include <weft/component/coll.h>

struct config {
    int64_t radix;
    int64_t broadcast_radix;
    uint64_t allreduce_size;
    uint64_t pipeline_size;
    uint64_t direct_size;
};

#define AT(field) offsetof(struct config, field)

static const weft_param_t params[] = {
    {"radix", WEFT_PARAM_INT, 5, AT(radix), "2",
     "One more than the members that each meets in a round of a small collective.", .min = "2",
     .max = "64", .candidates = "2,4,8"},
    {"broadcast_radix", WEFT_PARAM_INT, 5, AT(broadcast_radix), "4",
     "The radix of a broadcast of up to 8 KiB, whose sends cost less than its rounds.", .min = "2",
     .max = "64", .candidates = "2,4,8"},
    {"allreduce_size", WEFT_PARAM_SIZE, 4, AT(allreduce_size), "64K",
     "From this size, an allreduce is a reduce-scatter and an allgather.",
     .candidates = "4K,16K,64K,256K"},
    {"pipeline_size", WEFT_PARAM_SIZE, 4, AT(pipeline_size), "512K",
     "From this size, a broadcast, a reduce or a scan flows through a pipeline.",
     .candidates = "32K,128K,512K,2M"},
    {"direct_size", WEFT_PARAM_SIZE, 4, AT(direct_size), "8K",
     "From this size, the blocks of a gather, a scatter or an all-to-all are not forwarded.",
     .candidates = "512,8K,32K"},
    {0},
};

/* Large data keeps a link busy, so meeting a few more members in a round costs nothing. */
#define LARGE_RADIX 4

#define SMALL_BROADCAST ((size_t)8 << 10)

static uint64_t large_size(const struct config *config, weft_coll_kind_t kind)
{
    switch (kind) {
    case WEFT_COLL_BROADCAST:
    case WEFT_COLL_REDUCE:
    case WEFT_COLL_SCAN:
    case WEFT_COLL_EXSCAN:
        return config->pipeline_size;
    case WEFT_COLL_GATHER:
    case WEFT_COLL_SCATTER:
    case WEFT_COLL_ALLTOALL:
        return config->direct_size;
    case WEFT_COLL_ALLTOALLV:
        return 0;
    default:
        return config->allreduce_size;
    }
}

static bool plan(const weft_plan_t *call)
{
    const struct config *config = weft_component_config(call->component);
    bool is_wide = call->kind == WEFT_COLL_BROADCAST && call->whole <= SMALL_BROADCAST;
    int radix = (int)(is_wide ? config->broadcast_radix : config->radix);
    if (call->whole < large_size(config, call->kind))
        weft_plan_standard(call, WEFT_COLL_FEW_ROUNDS, radix);
    else
        weft_plan_standard(call, WEFT_COLL_FEW_BYTES, radix > LARGE_RADIX ? radix : LARGE_RADIX);
    return true;
}

static const weft_coll_ops_t ops = {.struct_size = sizeof ops, .plan = plan};

WEFT_COMPONENT(coll, net, WEFT_COLL_VERSION, 50, 0, .summary = "any team, by messages", .ops = &ops,
               .params = params, .config_size = sizeof(struct config));
