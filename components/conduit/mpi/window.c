/*
 * Exposed segments. A receive that has begun cannot be stopped, and a lost peer may go on with it
 * at any time. So MPI writes through a mapping of its own, which can outlast the segment.
 */
#include "state.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

weft_status_t window_expose(void *self, void *base, size_t size, int fd, void *key, void **region)
{
    (void)base;
    struct mpi *mpi = self;
    struct window *window = malloc(sizeof *window);
    if (!window)
        return WEFT_FAIL_MEMORY("an exposed segment");
    void *alias = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (alias == MAP_FAILED) {
        free(window);
        return WEFT_FAIL_SYSTEM("cannot map its %zu bytes a second time", size);
    }
    /* The bytes belong to the first mapping, so a child or a core file has no use for these. */
    madvise(alias, size, MADV_DONTFORK);
    madvise(alias, size, MADV_DONTDUMP);
    *window = (struct window){mpi->windows, ++mpi->last_window, .base = alias, .size = size};
    memcpy(key, &(uint64_t){htole64(window->id)}, sizeof window->id);
    *region = mpi->windows = window;
    return WEFT_OK;
}

static void destroy(struct mpi *mpi, struct window *window)
{
    struct window **at = &mpi->windows;
    while (*at != window)
        at = &(*at)->next;
    *at = window->next;
    if (!window->pieces || !mpi->abandoned)
        munmap(window->base, window->size);
    free(window);
}

void window_conceal(void *self, void *region)
{
    struct window *window = region;
    window->id = 0;
    if (!window->pieces) {
        destroy(self, window);
        return;
    }
    /* Late bytes now land in pages that nobody reads, and the segment's memory can be freed. */
    (void)mmap(window->base, window->size, PROT_READ | PROT_WRITE,
               MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

struct window *window_find(const struct mpi *mpi, uint64_t id)
{
    struct window *window = id ? mpi->windows : NULL;
    while (window && window->id != id)
        window = window->next;
    return window;
}

void window_end_piece(struct mpi *mpi, struct window *window)
{
    if (--window->pieces == 0 && !window->id)
        destroy(mpi, window);
}

void windows_close(struct mpi *mpi)
{
    while (mpi->windows)
        destroy(mpi, mpi->windows);
}
