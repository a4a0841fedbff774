#include "dss/stencil.h"

#include "dss/type.h"

#include <sys/param.h>

static const struct stencil none = {.span = SIZE_MAX};

static struct stencil cut(const weft_dss_ops_t *ops, const weft_dss_mode_t *mode,
                          const weft_dss_shape_t *shape)
{
    struct stencil made = none;
    weft_dss_layout_t layout = {0};
    if (!ops->layout || !ops->layout(mode, shape, &layout) || layout.head_size > sizeof layout.head)
        return made;
    size_t size = layout.head_size;
    memcpy(&made.head, layout.head, size);
    memset(&made.mask, UINT8_MAX, size);
    made.head_size = size;
    made.width = shape->form == WEFT_FORM_STRING ? 1 : (uint8_t)shape->size;
    made.span = MAX(size + made.width, sizeof made.head);
    made.max_byte = shape->form == WEFT_FORM_BOOL ? 1 : UINT8_MAX;
    made.length_base = layout.length_base;
    made.max_length = MIN(layout.max_length, UINT8_MAX - made.length_base);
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
