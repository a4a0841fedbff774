/* Random values for the dss suite. */
#ifndef TOOLS_CHECK_DSS_H
#define TOOLS_CHECK_DSS_H

#include "tools/check/check.h"

/* The suite's own types: a struct of fields that holds others of its kind, and one of callbacks. */
#define TYPE_TREE WEFT_TYPE_USER
#define TYPE_SERIES WEFT_TYPE_MAX

/* Those two, and every built-in type. */
#define SAMPLE_TYPES (WEFT_TYPE_ULONG + 2)
weft_type_t sample_type(size_t index);

struct sample {
    weft_type_t type;
    size_t count;
    size_t size; /* of the array */
    void *values;
};

/* Registers the types on first use. */
struct sample sample_make(weft_t *w, weft_type_t type, size_t count, uint64_t *seed);
void sample_free(weft_t *w, struct sample *sample);

/* Fails the case unless `values` are the sample's. Releases them. */
void sample_match(weft_t *w, const struct sample *sample, void *values);

#endif
