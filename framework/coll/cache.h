/* The plans that a team has made lately. Programs repeat their calls, so few are planned anew. */
#ifndef FRAMEWORK_COLL_CACHE_H
#define FRAMEWORK_COLL_CACHE_H

#include "framework/coll/call.h"

#define CACHED_PLANS 32

/* All that a plan depends on, besides its team and a V call's layouts. */
struct plan_key {
    size_t size;
    size_t whole;
    uint64_t rest; /* the root, the kind, the element's size, `commutative` and `in_place` */
};

struct cached_plan {
    struct plan_key key;
    struct coll_plan plan;
    bool is_express; /* it has run on a board, and suits the express path */
    size_t lists[];  /* of a V call: for `src` and then `dst`, the sizes, the offsets and the end */
};

struct cache {
    const struct planners *planners;
    weft_coll_group_t group;
    struct cached_plan *entries[CACHED_PLANS];
    struct outflow *outflows; /* enough for the sends of any one plan, so no step allocates */
    size_t outflow_count;
};

void cache_fini(struct cache *cache);

/* Makes `outflows` enough for a plan, which may move them. cache_add does so for its own. */
weft_status_t cache_reserve(struct cache *cache, const struct coll_plan *plan);

static inline struct plan_key cache_key(const struct call *call, const struct reduction *reduction,
                                        size_t size)
{
    return (struct plan_key){size, call->size,
                             (uint64_t)call->root << 32 | reduction->element << 8 |
                                 (unsigned)reduction->commutative << 5 |
                                 (unsigned)call->in_place << 4 | call->kind};
}

/* Roots in turn take entries in turn. */
static inline size_t cache_index(struct plan_key key)
{
    uint32_t mixed = (uint32_t)(key.size * 64 + key.rest % 64) * UINT32_C(0x9E3779B1);
    return ((mixed >> 27) + (key.rest >> 32)) % CACHED_PLANS;
}

static inline bool layout_is_listed(struct layout layout, size_t count, const size_t *list)
{
    size_t end = 0;
    for (size_t i = 0; i < count; end += list[i++])
        if (list[i] != layout.sizes[i] ||
            list[count + i] != (layout.offsets ? layout.offsets[i] : end))
            return false;
    return true;
}

/* Finds the plan for a piece of the call, or returns NULL. It lasts until the next cache_add. */
ALWAYS_INLINE struct cached_plan *cache_find(const struct cache *cache, const struct call *call,
                                             struct plan_key key)
{
    struct cached_plan *found = cache->entries[cache_index(key)];
    if (!found || found->key.size != key.size || found->key.whole != key.whole ||
        found->key.rest != key.rest)
        return NULL;
    const size_t count = (size_t)cache->group.count;
    if (call->kind == WEFT_COLL_ALLTOALLV &&
        !layout_is_listed(call->src_layout, count, found->lists))
        return NULL;
    if ((call->kind == WEFT_COLL_ALLTOALLV || call->kind == WEFT_COLL_ALLGATHERV) &&
        !layout_is_listed(call->dst_layout, count, found->lists + 2 * count + 1))
        return NULL;
    return found;
}

/* Plans the piece, in the place of some other plan. */
weft_status_t cache_add(struct cache *cache, const struct call *call,
                        const struct reduction *reduction, struct plan_key key,
                        struct cached_plan **added);

#endif
