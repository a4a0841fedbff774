/*
 * Makes the program's static data symmetric. Its ELF segments hold three kinds:
 *
 *   variables            become a region where they are
 *   relocated constants  hold addresses, which differ between PEs; a copy of them is a region
 *   other constants      are the same everywhere, so each PE reads its own
 */
#include "contrib/shmem/layer.h"

#include <link.h>
#include <sys/param.h>

struct span {
    uintptr_t start;
    uintptr_t end;
};

struct program {
    uintptr_t base;
    const ElfW(Phdr) * segments;
    size_t count;
    struct span relocated;
};

static struct span span_of(const struct program *program, size_t segment)
{
    uintptr_t start = program->base + program->segments[segment].p_vaddr;
    return (struct span){start, start + program->segments[segment].p_memsz};
}

/* The first object is the program. */
static int take_program(struct dl_phdr_info *object, size_t size, void *user)
{
    (void)size;
    struct program *program = user;
    *program = (struct program){object->dlpi_addr, object->dlpi_phdr, object->dlpi_phnum, {0, 0}};
    for (size_t i = 0; i < program->count; i++)
        if (program->segments[i].p_type == PT_GNU_RELRO)
            program->relocated = span_of(program, i);
    return 1;
}

/* Compares a hash of the layout, which is FNV-1a by words. */
static bool is_same_everywhere(const char *call, const struct program *program)
{
    uint64_t hash = UINT64_C(0xCBF29CE484222325);
    for (size_t i = 0; i < program->count; i++) {
        hash = (hash ^ program->segments[i].p_vaddr) * UINT64_C(0x100000001B3);
        hash = (hash ^ program->segments[i].p_memsz) * UINT64_C(0x100000001B3);
    }
    uint64_t extremes[] = {hash, ~hash};
    agree_on_max(call, job.world.ep, extremes, 2);
    return extremes[0] == ~extremes[1];
}

static const struct area *add(const char *call, const weft_region_t *region, struct span span,
                              bool constant)
{
    const struct area *area = area_add(call, region, (void *)span.start, constant);
    if (!area)
        fail(call, "cannot share the program's static data: %s", weft_last_error());
    return area;
}

/* A sanitizer would object to reading the gaps between variables, as memcpy does here. */
__attribute__((no_sanitize("address"))) static void copy_gaps_too(char *to, struct span span)
{
    for (uintptr_t at = span.start; at < span.end; at++)
        *to++ = *(const volatile char *)at;
}

static void add_relocated(const char *call, struct span span)
{
    weft_region_t region = WEFT_REGION_INIT;
    region.size = span.end - span.start;
    void *copy;
    must(call,
         weft_segment_map(job.memory, job.me, add(call, &region, span, true)->offset, &copy, NULL));
    copy_gaps_too(copy, span);
}

/* By the time of shmem_finalize the program may have threads, so the pages never move back. */
static const struct area *add_variables(const char *call, struct span span, bool may_move)
{
    weft_region_t region = WEFT_REGION_INIT;
    region.flags = WEFT_REGION_EXISTING | (may_move ? WEFT_REGION_LASTING : WEFT_REGION_UNMOVED);
    region.address = (void *)span.start;
    region.size = span.end - span.start;
    return add(call, &region, span, false);
}

const struct area *statics_open(const char *call, bool may_move)
{
    struct program program = {0};
    dl_iterate_phdr(take_program, &program);
    if (!is_same_everywhere(call, &program))
        return NULL;
    const struct area *largest = NULL;
    for (size_t i = 0; i < program.count; i++) {
        const ElfW(Phdr) *segment = &program.segments[i];
        struct span span = span_of(&program, i);
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_R))
            continue;
        if (!(segment->p_flags & PF_W)) {
            area_add_common(call, (void *)span.start, span.end - span.start);
            continue;
        }
        /* Linkers put the relocated constants at the start of a segment. */
        if (program.relocated.start <= span.start)
            span.start = MAX(span.start, program.relocated.end);
        if (span.start >= span.end)
            continue;
        const struct area *area = add_variables(call, span, may_move && job.size > 1);
        if (!largest || area->size > largest->size)
            largest = area;
    }
    if (program.relocated.start < program.relocated.end)
        add_relocated(call, program.relocated);
    return largest;
}
