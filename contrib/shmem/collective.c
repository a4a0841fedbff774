/* Collectives, of teams and of active sets alike. Weft runs them. */
#include "contrib/shmem/operations.h"

#include <stdlib.h>
#include <string.h>

static void require_buffers(const char *call, const void *dest, size_t dest_size,
                            const void *source, size_t source_size)
{
    require_symmetric(call, dest, dest_size, USE_WRITE);
    require_symmetric(call, source, source_size, USE_READ);
}

int synchronize(team_t *team, const char *call)
{
    MAY_WAIT(call);
    must(call, weft_barrier(team_endpoint(call, team), NULL));
    return 0;
}

void pshmem_barrier_all(void)
{
    if (is_exiting())
        return;
    require_job(THIS_CALL);
    context_quiet(THIS_CALL, &job.context);
    synchronize(&job.world, THIS_CALL);
}
EXPORT(shmem_barrier_all);

void pshmem_sync_all(void)
{
    if (!is_exiting())
        synchronize(team_of(THIS_CALL, SHMEM_TEAM_WORLD), THIS_CALL);
}
EXPORT(shmem_sync_all);

int pshmem_team_sync(shmem_team_t team)
{
    return is_exiting() ? 0 : synchronize(team_of(THIS_CALL, team), THIS_CALL);
}
EXPORT(shmem_team_sync);

int broadcast(team_t *team, void *dest, const void *source, size_t size, int root, bool to_root,
              const char *call)
{
    if (root < 0 || root >= team->size)
        fail(call, "the root, PE %d, is out of range: there are PEs 0 to %d", root, team->size - 1);
    bool is_root = team->me == root;
    require_buffers(call, dest, !is_root || to_root ? size : 0, source, is_root ? size : 0);
    MAY_WAIT(call);
    must(call, weft_broadcast(team_endpoint(call, team), team->pes[root],
                              is_root ? (void *)source : dest, size, NULL));
    if (is_root && to_root && size)
        memmove(dest, source, size);
    return 0;
}

int collect(team_t *team, void *dest, const void *source, size_t size, const char *call)
{
    require_symmetric(call, source, size, USE_READ);
    MAY_WAIT(call);
    size_t *sizes = allocate(call, (size_t)team->size, sizeof *sizes);
    must(call, weft_allgather(team_endpoint(call, team), &size, sizes, sizeof size, NULL));
    size_t total = 0;
    for (int i = 0; i < team->size; i++)
        total += sizes[i];
    require_symmetric(call, dest, total, USE_WRITE);
    must(call, weft_allgatherv(team->ep, source, dest, sizes, NULL));
    free(sizes);
    return 0;
}

int collect_equal(team_t *team, void *dest, const void *source, size_t size, const char *call)
{
    require_buffers(call, dest, bytes_in(call, (size_t)team->size, size), source, size);
    MAY_WAIT(call);
    must(call, weft_allgather(team_endpoint(call, team), source, dest, size, NULL));
    return 0;
}

int exchange(team_t *team, void *dest, const void *source, size_t size, const char *call)
{
    size_t total = bytes_in(call, (size_t)team->size, size);
    require_buffers(call, dest, total, source, total);
    /* Weft refuses buffers that overlap in part, which programs get away with elsewhere. */
    if ((uintptr_t)dest - (uintptr_t)source < total || (uintptr_t)source - (uintptr_t)dest < total)
        source = memmove(dest, source, total);
    MAY_WAIT(call);
    must(call, weft_alltoall(team_endpoint(call, team), source, dest, size, NULL));
    return 0;
}

int exchange_strided(team_t *team, void *dest, const void *source, const struct shape *shape,
                     const char *call)
{
    if (shape->count && (shape->dest_stride < 1 || shape->source_stride < 1))
        fail(call, "the strides %td and %td are not both positive", shape->dest_stride,
             shape->source_stride);
    size_t count = bytes_in(call, (size_t)team->size, shape->count);
    const struct shape packing = {shape->width, 1, shape->source_stride, 1, count};
    const struct shape unpacking = {shape->width, shape->dest_stride, 1, 1, count};
    size_t lead;
    require_buffers(call, dest, shape_extent(call, &unpacking, shape->dest_stride, &lead), source,
                    shape_extent(call, &packing, shape->source_stride, &lead));
    MAY_WAIT(call);
    void *packed = allocate(call, count, shape->width);
    copy_strided(packed, source, &packing);
    must(call, weft_alltoall(team_endpoint(call, team), packed, packed, shape->count * shape->width,
                             NULL));
    copy_strided(dest, packed, &unpacking);
    free(packed);
    return 0;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the second argument is a type
#define DEFINE_PRODUCT(name, type)                                                                 \
    static void name(void *dest, const void *first, const void *second, size_t count, void *user)  \
    {                                                                                              \
        (void)user;                                                                                \
        for (size_t i = 0; i < count; i++)                                                         \
            ((type *)dest)[i] = ((const type *)first)[i] * ((const type *)second)[i];              \
    }
// NOLINTEND(bugprone-macro-parentheses)
DEFINE_PRODUCT(multiply_floats, float _Complex)
DEFINE_PRODUCT(multiply_doubles, double _Complex)

int reduce(team_t *team, void *dest, const void *source, size_t count,
           const struct reduction *reduction, const char *call)
{
    size_t size = bytes_in(call, count, reduction->width);
    require_buffers(call, dest, size, source, size);
    weft_number_t number = reduction->number;
    weft_reduce_t operation = reduction->operation;
    if (reduction->is_complex && operation == WEFT_REDUCE_SUM) {
        count *= 2;
    } else if (reduction->is_complex) {
        weft_reduce_fn *product = number == WEFT_NUMBER_FLOAT ? multiply_floats : multiply_doubles;
        must(call, weft_reduce_define(job.w, reduction->width, WEFT_COMMUTATIVE, product, NULL,
                                      &operation));
        number = WEFT_NUMBER_DEFINED;
    }
    MAY_WAIT(call);
    weft_ep_t *ep = team_endpoint(call, team);
    if (reduction->members == ALL_MEMBERS)
        must(call, weft_allreduce(ep, source, dest, count, number, operation, NULL));
    else if (reduction->members == UP_TO_THIS)
        must(call, weft_scan(ep, source, dest, count, number, operation, NULL));
    else
        must(call, weft_exscan(ep, source, dest, count, number, operation, NULL));
    if (reduction->members == BEFORE_THIS && team->me == 0 && size)
        memset(dest, 0, size);
    return 0;
}
