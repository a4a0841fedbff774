/* acme_sum_fnv.so: a component with a parameter, ACME_MCA_sum_fnv_basis. */
#include "sum.h"

#define PRIME 16777619U

struct config {
    int64_t basis;
};

static const weft_param_t params[] = {
    {.name = "basis",
     .type = WEFT_PARAM_INT,
     .level = 4,
     .offset = offsetof(struct config, basis),
     .default_value = "0x811c9dc5",
     .min = "0",
     .max = "0xffffffff",
     .help = "The sum of no bytes."},
    {0},
};

static uint32_t start(const weft_component_t *component)
{
    const struct config *config = weft_component_config(component);
    return (uint32_t)config->basis;
}

static uint32_t add(uint32_t sum, uint8_t byte)
{
    return (sum ^ byte) * PRIME;
}

static const acme_sum_ops_t ops = {.struct_size = sizeof ops, .start = start, .add = add};

WEFT_COMPONENT(sum, fnv, ACME_SUM_VERSION, 10, 0, .summary = "FNV-1a", .ops = &ops,
               .params = params, .config_size = sizeof(struct config));
