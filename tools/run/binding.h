/* Which processors each rank may use. All lie within those that weft-run was given. */
#ifndef TOOLS_RUN_BINDING_H
#define TOOLS_RUN_BINDING_H

#include "tools/run/plan.h"

struct binding;

/* NULL if the ranks stay unbound, which the other calls accept. Ends the tool on failure. */
struct binding *binding_create(const struct plan *plan);
void binding_destroy(struct binding *binding);

/* Binds the calling process as `rank`. False, with errno, on failure. */
bool binding_apply(const struct binding *binding, int rank);

#endif
