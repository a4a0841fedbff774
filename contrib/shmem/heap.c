/*
 * The symmetric heap. It reserves addresses, and grows inside them by regions. A block lies within
 * one region, as a neighbour maps each region at an address of its own.
 */
#include "contrib/shmem/blocks.h"
#include "contrib/shmem/layer.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

/* Untouched pages take no memory, unless a fabric pins them. */
#define FIRST_REGION ((size_t)16 << 20)
#define REGION_UNIT ((size_t)2 << 20)
#define CACHE_LINE ((size_t)64)

/* Regions start at powers of two, and freed ones stay, so addresses outrun the memory in use. */
#define ADDRESSES_PER_BYTE 32

static struct {
    char *start;
    size_t reserved; /* a power of two, by which `start` is aligned */
    size_t end;      /* the offset past the last region */
    size_t size;     /* of all regions */
} heap;

static size_t power_of_two_from(size_t size)
{
    size_t power = 1;
    while (power < size)
        power *= 2;
    return power;
}

/* Under `ulimit -v`, most addresses are left for the program and for its neighbours' heaps. */
static size_t addresses_wanted(size_t least)
{
    struct sysinfo host = {0};
    sysinfo(&host);
    uint64_t wanted =
        ((uint64_t)host.totalram + host.totalswap) * host.mem_unit * ADDRESSES_PER_BYTE;
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0)
        wanted = MIN(wanted, limit.rlim_cur / 8);
    return power_of_two_from(MAX((size_t)MIN(wanted, SIZE_MAX / 8), least));
}

/* Takes twice the addresses, and keeps an aligned half, so that offsets show alignment. */
static void reserve(const char *call, size_t least)
{
    char *wide = MAP_FAILED;
    size_t size = addresses_wanted(least);
    for (; size >= least; size /= 2) {
        wide = mmap(NULL, 2 * size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (wide != MAP_FAILED)
            break;
    }
    if (wide == MAP_FAILED)
        fail(call, "there are no addresses for a symmetric heap of %zu bytes", least);
    uint64_t lack = ~(uint64_t)size;
    agree_on_max(call, job.world.ep, &lack, 1);
    heap.reserved = (size_t)~lack;
    size_t lead = -(uintptr_t)wide & (heap.reserved - 1);
    job.heap = heap.start = wide + lead;
    if (lead)
        munmap(wide, lead);
    munmap(heap.start + heap.reserved, 2 * size - lead - heap.reserved);
}

static bool add_region(const char *call, size_t offset, size_t size)
{
    if (offset >= heap.reserved || size > heap.reserved - offset)
        return false;
    weft_region_t region = WEFT_REGION_INIT;
    region.address = heap.start + offset;
    region.size = size;
    const struct area *area = area_add(call, &region, region.address, false);
    if (!area)
        return false;
    area_favour(area, slot_of(area->start), slot_of(area->start + size - 1));
    blocks_add_region(call, offset, size);
    heap.end = offset + size;
    heap.size += size;
    return true;
}

/* A region is as large as all before it, so there are few. If that cannot be had, less will do. */
static bool grow(const char *call, size_t size, size_t alignment)
{
    size_t offset = power_of_two_from(MAX(heap.end, alignment));
    size_t least = roundup(size, REGION_UNIT);
    for (size_t wanted = heap.size; wanted > least; wanted = wanted / 2 & -REGION_UNIT)
        if (add_region(call, offset, wanted))
            return true;
    return add_region(call, offset, least);
}

unsigned heap_open(const char *call)
{
    size_t size = roundup(MAX(environment.heap_size, FIRST_REGION), REGION_UNIT);
    reserve(call, size);
    if (!add_region(call, 0, size))
        fail(call, "cannot make a symmetric heap of %zu bytes: %s", size, weft_last_error());
    return slot_of(heap.start + heap.reserved);
}

void heap_close(void)
{
    blocks_close();
    munmap(heap.start, heap.reserved);
    memset(&heap, 0, sizeof heap);
}

/* In place of an offset. */
#define NO_BLOCK SIZE_MAX

/*
 * The barrier of every heap call, which also compares the calls. Offsets are multiples of
 * BLOCK_UNIT and alignments are powers of two, so one word can tell either from the other.
 */
static void agree(const char *call, size_t offset, size_t size, size_t alignment)
{
    context_quiet(call, &job.context);
    uint64_t place = offset == NO_BLOCK ? (uint64_t)alignment + 1 : offset;
    uint64_t words[] = {size, ~(uint64_t)size, place, ~place};
    agree_on_max(call, job.world.ep, words, 4);
    if (words[0] != ~words[1])
        fail(call, "the PEs ask for unequal sizes, from %zu to %zu bytes; this one asks for %zu",
             (size_t)~words[1], (size_t)words[0], size);
    if (words[2] != ~words[3])
        fail(call, "the PEs name unequal blocks or alignments");
}

static struct block *take(const char *call, size_t size, size_t alignment)
{
    if (size > heap.reserved || alignment > heap.reserved)
        return NULL;
    size = roundup(size, BLOCK_UNIT);
    if (size % CACHE_LINE == 0)
        alignment = MAX(alignment, CACHE_LINE);
    struct block *block = block_take(call, size, alignment);
    return block || !grow(call, size, alignment) ? block : block_take(call, size, alignment);
}

/* A peer may put into the block before this PE has taken it, which changes nothing in the heap. */
static struct block *make_block(const char *call, size_t size, size_t alignment)
{
    require_job(call);
    if (!size)
        return NULL;
    MAY_WAIT(call);
    agree(call, NO_BLOCK, size, alignment);
    return take(call, size, alignment);
}

static void *address_of(const struct block *block)
{
    return block ? heap.start + block->offset : NULL;
}

static struct block *block_at(const char *call, const void *address)
{
    require_job(call);
    struct block *block = block_find((uintptr_t)address - (uintptr_t)heap.start);
    if (!block)
        fail(call, "%p is not a block of the symmetric heap, or has been freed", address);
    return block;
}

static void *allocate_aligned(const char *call, size_t alignment, size_t size)
{
    if (size && (!alignment || !powerof2(alignment)))
        fail(call, "the alignment %zu is not a power of two", alignment);
    return address_of(make_block(call, size, MAX(alignment, BLOCK_UNIT)));
}

static void release(const char *call, void *address)
{
    if (!address || is_exiting())
        return;
    struct block *block = block_at(call, address);
    MAY_WAIT(call);
    agree(call, block->offset, 0, 0);
    block_give(block);
}

static void *reallocate(const char *call, void *address, size_t size)
{
    if (!address)
        return allocate_aligned(call, BLOCK_UNIT, size);
    if (!size) {
        release(call, address);
        return NULL;
    }
    struct block *old = block_at(call, address);
    MAY_WAIT(call);
    agree(call, old->offset, size, 0);
    if (size <= heap.reserved && block_resize(call, old, roundup(size, BLOCK_UNIT)))
        return address;
    void *moved = address_of(take(call, size, BLOCK_UNIT));
    if (!moved)
        return NULL;
    memcpy(moved, address, old->size);
    block_give(old);
    must(call, weft_barrier(job.world.ep, NULL));
    return moved;
}

void *pshmem_calloc(size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes))
        bytes = SIZE_MAX;
    const struct block *block = make_block(THIS_CALL, bytes, BLOCK_UNIT);
    if (block && block->used_size) {
        MAY_WAIT(THIS_CALL);
        memset(address_of(block), 0, block->used_size);
        must(THIS_CALL, weft_barrier(job.world.ep, NULL));
    }
    return address_of(block);
}
EXPORT(shmem_calloc);

void *pshmem_malloc(size_t size)
{
    return allocate_aligned(THIS_CALL, BLOCK_UNIT, size);
}
EXPORT(shmem_malloc);

void *pshmem_malloc_with_hints(size_t size, long hints)
{
    (void)hints;
    return allocate_aligned(THIS_CALL, BLOCK_UNIT, size);
}
EXPORT(shmem_malloc_with_hints);

void *pshmem_align(size_t alignment, size_t size)
{
    return allocate_aligned(THIS_CALL, alignment, size);
}
EXPORT(shmem_align);

void *pshmem_realloc(void *ptr, size_t size)
{
    return reallocate(THIS_CALL, ptr, size);
}
EXPORT(shmem_realloc);

void pshmem_free(void *ptr)
{
    release(THIS_CALL, ptr);
}
EXPORT(shmem_free);

void *pshmalloc(size_t size)
{
    return allocate_aligned(THIS_CALL, BLOCK_UNIT, size);
}
EXPORT(shmalloc);

void *pshmemalign(size_t alignment, size_t size)
{
    return allocate_aligned(THIS_CALL, alignment, size);
}
EXPORT(shmemalign);

void *pshrealloc(void *ptr, size_t size)
{
    return reallocate(THIS_CALL, ptr, size);
}
EXPORT(shrealloc);

void pshfree(void *ptr)
{
    release(THIS_CALL, ptr);
}
EXPORT(shfree);
