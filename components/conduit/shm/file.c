/*
 * The files that rings lie in. A sender's rings are all of one size, and it puts them side by side,
 * as many in a file as fit in the size of the largest ring that is allowed.
 *
 * A file for each ring would cost the kernel 1.5 KB, and so 400 MB among 512 ranks. It would also
 * round each ring up to whole pages, which may be of 64 KiB.
 */
#include "shm.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* The sender maps all of a file, once. */
struct file {
    char *base;
    size_t size;
    unsigned places;
    unsigned taken;
    unsigned users; /* its outlets, and the conduit while it has room */
};

void file_release(struct file *file)
{
    if (--file->users)
        return;
    munmap(file->base, file->size);
    free(file);
}

void file_stop_filling(struct shm *shm)
{
    if (!shm->file)
        return;
    if (shm->file_fd >= 0)
        close(shm->file_fd);
    file_release(shm->file);
    shm->file = NULL;
}

/* No file is larger than the one that was tried when the conduit opened, or than a page. */
static weft_status_t start_file(struct shm *shm, size_t ring_bytes)
{
    size_t fit = MAX(ring_share(shm, 1), (size_t)getpagesize()) / ring_bytes;
    size_t wanted = (size_t)MAX(shm->conduit->neighbours - 1, 1);
    unsigned places = (unsigned)MIN(MIN(fit, wanted), RINGS_PER_FILE);
    struct file *file = malloc(sizeof *file);
    if (!file)
        return WEFT_FAIL_MEMORY("a file of rings");
    size_t size = places * ring_bytes;
    void *base;
    weft_status_t status = weft_shared_memory_create("weft-ring", size, &shm->file_fd, &base);
    if (status) {
        free(file);
        return status;
    }
    *file = (struct file){.base = base, .size = size, .places = places, .users = 1};
    shm->file = file;
    return WEFT_OK;
}

weft_status_t file_take_ring(struct outlet *out, size_t size, struct ring **ring)
{
    struct shm *shm = out->end.shm;
    weft_status_t status = shm->file ? WEFT_OK : start_file(shm, size);
    if (status)
        return status;
    struct file *file = shm->file;
    file->users++;
    out->file = file;
    out->place = file->taken++;
    out->memory_fd = shm->file_fd;
    *ring = (void *)(file->base + out->place * size);
    /* The next ring needs a descriptor of its own. If there is none, it gets a new file. */
    bool has_room = file->taken < file->places;
    shm->file_fd = has_room ? WEFT_NEW_FD(fcntl(out->memory_fd, F_DUPFD_CLOEXEC, 0)) : -1;
    if (shm->file_fd < 0)
        file_stop_filling(shm);
    return WEFT_OK;
}

/* Mapping the whole file would spread a receiver's rings over many more page tables. */
weft_status_t file_map_ring(struct inlet *in, int fd, size_t size, unsigned place,
                            struct ring **ring)
{
    /* An access past the end of a file is a bus error, so its size must be sealed. */
    struct stat facts;
    int seals = fcntl(fd, F_GET_SEALS);
    uint64_t start = (uint64_t)place * size;
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &facts) != 0 ||
        (uint64_t)facts.st_size < start + size) {
        errno = EPROTO;
        return WEFT_FAIL(WEFT_ERR_MALFORMED, "its ring does not lie in sealed memory");
    }
    size_t before = (size_t)(start % (uint64_t)getpagesize());
    void *mapping =
        mmap(NULL, before + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)(start - before));
    if (mapping == MAP_FAILED)
        return WEFT_FAIL_SYSTEM("cannot map %zu bytes of shared memory", size);
    in->mapping = mapping;
    in->mapped = before + size;
    *ring = (void *)((char *)mapping + before);
    return WEFT_OK;
}
