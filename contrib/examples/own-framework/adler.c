/* acme_sum_adler.so: a component with no parameters. */
#include "sum.h"

#define MODULUS 65521

static uint32_t start(const weft_component_t *component)
{
    (void)component;
    return 1;
}

static uint32_t add(uint32_t sum, uint8_t byte)
{
    uint32_t low = ((sum & 0xFFFF) + byte) % MODULUS;
    return ((sum >> 16) + low) % MODULUS << 16 | low;
}

static const acme_sum_ops_t ops = {.struct_size = sizeof ops, .start = start, .add = add};

WEFT_COMPONENT(sum, adler, ACME_SUM_VERSION, 20, 0, .summary = "Adler-32", .ops = &ops);
