/*
 * Members that map each other's memory. Their steps go through a board, where a message costs one
 * cache line, so a round can meet more members than on a network.
 */
#include <weft/component/coll.h>

struct config {
    int64_t radix;
    uint64_t allreduce_size;
    uint64_t pipeline_size;
    uint64_t direct_size;
    uint64_t stage_size;
    uint64_t single_copy_size;
    int64_t board_after;
};

#define AT(field) offsetof(struct config, field)

static const weft_param_t params[] = {
    {"radix", WEFT_PARAM_INT, 5, AT(radix), "8",
     "One more than the members that each meets in a round.", .min = "2", .max = "64",
     .candidates = "2,4,8,16"},
    {"allreduce_size", WEFT_PARAM_SIZE, 4, AT(allreduce_size), "16K",
     "An allreduce is a reduce-scatter and an allgather once a round would send this much.",
     .candidates = "4K,16K,64K,256K"},
    {"pipeline_size", WEFT_PARAM_SIZE, 4, AT(pipeline_size), "256K",
     "From this size, a broadcast, a reduce or a scan flows through a pipeline.",
     .candidates = "16K,64K,256K,1M"},
    {"direct_size", WEFT_PARAM_SIZE, 4, AT(direct_size), "256",
     "From this size, the blocks of a gather, a scatter or an all-to-all are not forwarded.",
     .candidates = "32,256,2K"},
    {"stage_size", WEFT_PARAM_SIZE, 5, AT(stage_size), "256K",
     "Shared memory for each sender and receiver. A team of over 32 on a host uses less.",
     .min = "16K", .max = "4M"},
    {"single_copy_size", WEFT_PARAM_SIZE, 4, AT(single_copy_size), "0",
     "From this size, a receiver reads the sender's own buffer, where the kernel allows it. "
     "With 0, only large allgathers and all-to-alls do so.",
     .candidates = "0,32K,256K,4M,1G"},
    {"board_after", WEFT_PARAM_INT, 6, AT(board_after), "8",
     "The small collectives that a team runs by messages before it gets shared memory.",
     .min = "0"},
    {0},
};

static bool is_large(const struct config *config, const weft_plan_t *call)
{
    int64_t meeting = call->group.count < config->radix ? call->group.count : config->radix;
    switch (call->kind) {
    case WEFT_COLL_ALLREDUCE:
        return meeting > 1 && call->whole >= config->allreduce_size / (uint64_t)(meeting - 1);
    case WEFT_COLL_GATHER:
    case WEFT_COLL_SCATTER:
    case WEFT_COLL_ALLTOALL:
        return call->whole >= config->direct_size;
    default:
        return call->whole >= config->pipeline_size;
    }
}

static bool plan(const weft_plan_t *call)
{
    const struct config *config = weft_component_config(call->component);
    weft_plan_standard(call, is_large(config, call) ? WEFT_COLL_FEW_BYTES : WEFT_COLL_FEW_ROUNDS,
                       (int)config->radix);
    return true;
}

static const char *decline(const weft_component_t *component, const weft_coll_group_t *group)
{
    (void)component;
    return group->island_count == 1 ? NULL : "the members do not all map each other's memory";
}

static void board(const weft_component_t *component, weft_coll_board_t *wanted)
{
    const struct config *config = weft_component_config(component);
    wanted->stage_size = config->stage_size;
    wanted->single_copy_size = config->single_copy_size;
    wanted->after = (uint64_t)config->board_after;
}

static const weft_coll_ops_t ops = {sizeof ops, plan, decline, board};

WEFT_COMPONENT(coll, shm, WEFT_COLL_VERSION, 100, 0,
               .summary = "members on one host, through shared memory", .ops = &ops,
               .params = params, .config_size = sizeof(struct config));
