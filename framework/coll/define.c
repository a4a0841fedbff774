/* The program's own reductions. */
#include "framework/coll/components.h"

#include <stdlib.h>

weft_status_t weft_reduce_define(weft_t *w, size_t size, unsigned flags, weft_reduce_fn *fn,
                                 void *user, weft_reduce_t *reduce)
{
    if (!w)
        return CONTEXT_MISSING;
    if (!fn || !reduce)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "the function, or the pointer for its name, is NULL");
    if (flags & ~WEFT_COMMUTATIVE)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "this call does not take the flags 0x%x",
                         flags & ~WEFT_COMMUTATIVE);
    if (size < 1 || size > WEFT_MAX_ELEMENT)
        return WEFT_FAIL(size ? WEFT_ERR_LIMIT : WEFT_ERR_ARGUMENT,
                         "an element has 1 to %d bytes, not %zu", WEFT_MAX_ELEMENT, size);
    LOOP_LOCKED(w->loop);
    struct coll *coll = w->coll;
    const struct reduction wanted = {fn, user, size, flags & WEFT_COMMUTATIVE};
    size_t index = 0;
    for (const struct reduction *each = coll->defined; index < coll->defined_count; index++)
        if (each[index].fn == fn && each[index].user == user && each[index].element == size &&
            each[index].commutative == wanted.commutative)
            break;
    if (index > WEFT_REDUCE_LAST_DEFINED - WEFT_REDUCE_FIRST_DEFINED)
        return WEFT_FAIL(WEFT_ERR_LIMIT, "a context can define %zu reductions", index);
    if (index == coll->defined_count) {
        struct reduction *defined = reallocarray(coll->defined, index + 1, sizeof wanted);
        if (!defined)
            return WEFT_FAIL_MEMORY("a reduction");
        coll->defined = defined;
        defined[coll->defined_count++] = wanted;
    }
    *reduce = (weft_reduce_t)(WEFT_REDUCE_FIRST_DEFINED + index);
    return WEFT_OK;
}
