#include "encoding.h"

static const weft_dss_ops_t ops = {
    .struct_size = sizeof ops,
    .version = 1,
    .put_item = put_item,
    .put_view = put_view,
    .put_group = put_group,
    .get_head = get_head,
    .get_values = get_values,
    .get_view = get_view,
    .get_group = get_group,
};

WEFT_COMPONENT(dss, msgpack, WEFT_DSS_VERSION, 10, 0,
               .summary = "MessagePack, which other languages read and write", .ops = &ops);
