/* The interface of Acme's "sum" framework, whose components compute checksums. */
#ifndef ACME_SUM_H
#define ACME_SUM_H

#include <weft/component/component.h>

#define ACME_SUM_VERSION 1

typedef struct acme_sum_ops {
    size_t struct_size;
    uint32_t (*start)(const weft_component_t *component);
    uint32_t (*add)(uint32_t sum, uint8_t byte);
} acme_sum_ops_t;

#endif
