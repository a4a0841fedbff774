/* The areas of symmetric memory, and finding an address in them. */
#include "contrib/shmem/layer.h"

#include <stdlib.h>

/* An area is published by the count, so that other threads can search while the heap grows. */
static struct area areas[2 * SLOTS];
static atomic_size_t area_count;

static const struct area *find(const void *address, size_t size)
{
    size_t count = area_count;
    for (const struct area *area = areas; area < areas + count; area++) {
        size_t at = (uintptr_t)address - (uintptr_t)area->start;
        if (at < area->size && size <= area->size - at)
            return area;
    }
    return NULL;
}

static const struct area *find_for(const char *call, const void *address, size_t size, enum use use)
{
    const struct area *area = find(address, size);
    if (!area && find(address, 1))
        fail(call, "the %zu bytes at %p run past the end of symmetric memory", size, address);
    if (!area)
        fail(call,
             "the address %p is not symmetric: it is neither in the symmetric heap nor in a static "
             "variable of a program that all PEs run",
             address);
    if (area->constant && use == USE_WRITE)
        fail(call, "the address %p is in a constant, which cannot be written", address);
    return area;
}

void require_symmetric(const char *call, const void *address, size_t size, enum use use)
{
    require_job(call);
    if (size && !reach(SHMEM_CTX_DEFAULT, address, size, job.me))
        find_for(call, address, size, use);
}

void require_aligned(const char *call, const void *address, size_t width)
{
    if ((uintptr_t)address & (width - 1))
        fail(call, "the address %p is not aligned to %zu bytes", address, width);
}

struct place locate(const char *call, shmem_ctx_t ctx, const void *address, size_t size, int pe,
                    enum use use)
{
    struct place place = {.context = context_of(call, ctx)};
    place.rank = context_rank(call, place.context, pe);
    if (!size)
        return place;
    const struct area *area = find_for(call, address, size, use);
    size_t at = (size_t)((const char *)address - area->start);
    place.offset = area->offset + at;
    place.mapped = area->mapped[place.rank] ? area->mapped[place.rank] + at : NULL;
    if (!place.mapped && use == USE_WRITE && !place.context->two_ways)
        for (size_t i = 0; i < area_count; i++)
            if (!areas[i].constant && areas[i].mapped[place.rank])
                place.context->two_ways = true;
    return place;
}

static struct area *next_area(const char *call, void *start, size_t size, bool constant)
{
    if (area_count == sizeof areas / sizeof *areas)
        fail(call, "the program has too many segments");
    struct area *area = &areas[area_count];
    *area = (struct area){start, size, allocate(call, (size_t)job.size, sizeof *area->mapped),
                          .constant = constant};
    return area;
}

/* Returns how many PEs' parts are mapped. */
static int map_neighbours(const char *call, struct area *area)
{
    const int *ranks;
    int count;
    int mapped = 1;
    must(call, weft_host_ranks(job.w, &ranks, &count));
    area->mapped[job.me] = area->start;
    for (int i = 0; i < count; i++) {
        if (ranks[i] == job.me)
            continue;
        void *address;
        must(call, weft_segment_map(job.memory, ranks[i], area->offset, &address, NULL));
        area->mapped[ranks[i]] = address;
        mapped += address != NULL;
    }
    return mapped;
}

void start_serving(const char *call)
{
    if (!job.direct)
        return;
    job.direct = false;
    glob_t threads;
    threads_list(&threads);
    must(call, weft_progress_thread_start(job.w));
    threads_claim_since(&threads);
    if (environment.debug)
        report(call, "starts a progress thread, as some PE cannot map another's memory");
}

const struct area *area_add(const char *call, const weft_region_t *region, void *start,
                            bool constant)
{
    size_t offset;
    weft_status_t status = weft_segment_add(job.memory, region, NULL, &offset);
    if (status && environment.debug)
        report(call, "cannot add %zu bytes: %s", region->size, weft_last_error());
    if (status)
        return NULL;
    struct area *area = next_area(call, start, region->size, constant);
    area->offset = offset;
    int mapped = map_neighbours(call, area);
    area_count++;
    if (environment.debug)
        report(call, "%zu bytes at %p are symmetric, and mapped for %d of %d PEs", area->size,
               start, mapped, job.size);
    uint64_t unmapped = (uint64_t)(job.size - mapped);
    agree_on_max(call, job.world.ep, &unmapped, 1);
    if (unmapped)
        start_serving(call);
    return area;
}

void area_add_common(const char *call, void *start, size_t size)
{
    struct area *area = next_area(call, start, size, true);
    for (int pe = 0; pe < job.size; pe++)
        area->mapped[pe] = start;
    area_count++;
}

void area_favour(const struct area *area, unsigned first, unsigned last)
{
    for (unsigned slot = first; slot <= last; slot++)
        job.slots[slot] = *area;
}

void areas_close(void)
{
    while (area_count)
        free(areas[--area_count].mapped);
}

int pshmem_addr_accessible(const void *addr, int pe)
{
    require_job(THIS_CALL);
    return pe >= 0 && pe < job.size && find(addr, 1);
}
EXPORT(shmem_addr_accessible);

static void *pointer_to(const char *call, shmem_team_t handle, const void *address, int pe)
{
    const struct weft_shmem_team *team = team_of(call, handle);
    const struct area *area = find(address, 1);
    char *start = area && pe >= 0 && pe < team->size ? area->mapped[team->pes[pe]] : NULL;
    return start ? start + ((const char *)address - area->start) : NULL;
}

void *pshmem_ptr(const void *dest, int pe)
{
    void *mapped = reach(SHMEM_CTX_DEFAULT, dest, 1, pe);
    return mapped ? mapped : pointer_to(THIS_CALL, SHMEM_TEAM_WORLD, dest, pe);
}
EXPORT(shmem_ptr);

void *pshmem_team_ptr(shmem_team_t team, const void *dest, int pe)
{
    return team ? pointer_to(THIS_CALL, team, dest, pe) : NULL;
}
EXPORT(shmem_team_ptr);
