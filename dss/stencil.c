#include "dss/stencil.h"

#include "dss/type.h"

#include <sys/param.h>

static const struct stencil none = {.span = SIZE_MAX};

static struct stencil cut(const weft_dss_ops_t *ops, const weft_dss_mode_t *mode,
                          const weft_dss_shape_t *shape)
{
    struct stencil made = none;
    uint8_t head[WEFT_DSS_MAX_FIXED_HEAD];
    size_t size = ops->fixed_head ? ops->fixed_head(mode, shape, head) : 0;
    if (!size || size > sizeof head)
        return made;
    memcpy(&made.head, head, size);
    memset(&made.mask, UINT8_MAX, size);
    made.head_size = size;
    made.width = shape->form == WEFT_FORM_STRING ? 1 : (uint8_t)shape->size;
    made.span = MAX(size + made.width, sizeof head);
    made.max_byte = shape->form == WEFT_FORM_BOOL ? 1 : UINT8_MAX;
    return made;
}

void stencils_cut(struct stencils *stencils, const weft_dss_ops_t *ops, const weft_dss_mode_t *mode)
{
    for (weft_type_t type = 0; type < BUILTIN_TYPES; type++) {
        const weft_dss_shape_t *shape = &builtin_types[type].shape;
        bool is_number = type_is_builtin(type) && shape->form <= WEFT_FORM_BOOL;
        stencils->number[type] = is_number ? cut(ops, mode, shape) : none;
    }
    stencils->string = cut(ops, mode, &builtin_types[WEFT_TYPE_STRING].shape);
}
