#include "framework/conduit/rma/move.h"

#include <weft/component/conduit.h>
#include <weft/component/descriptor.h>

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <ucontext.h>

/* The bits of a /proc/self/pagemap entry that say that a page is in memory, or is swapped out. */
#define PAGE_TOUCHED (UINT64_C(3) << 62)
#define ENTRIES_PER_READ 1024

#define SPARE_STACK ((size_t)256 * 1024)
#define READ_WRITE (PROT_READ | PROT_WRITE)

/* A line of /proc/self/maps. */
struct area {
    uintptr_t start;
    uintptr_t end;
    char access[5];
    bool has_file;
};

static bool next_area(FILE *maps, struct area *area)
{
    uint64_t inode;
    // NOLINTNEXTLINE(cert-err34-c): the kernel writes these numbers
    if (fscanf(maps, "%" SCNxPTR "-%" SCNxPTR " %4s %*s %*s %" SCNu64 "%*[^\n]", &area->start,
               &area->end, area->access, &inode) != 4)
        return false;
    area->has_file = inode != 0;
    return true;
}

/*
 * The process's list is empty once its main thread has ended. The thread's list comes second, as
 * qemu-user translates only the process's to the program's own addresses.
 */
static int open_maps(void)
{
    char first;
    int fd = WEFT_NEW_FD(open("/proc/self/maps", O_RDONLY | O_CLOEXEC));
    if (fd >= 0 && pread(fd, &first, 1, 0) == 1)
        return fd;
    if (fd >= 0)
        close(fd);
    return WEFT_NEW_FD(open("/proc/thread-self/maps", O_RDONLY | O_CLOEXEC));
}

/* Lists the areas that overlap the pages, each cut to fit them. The caller frees the list. */
static weft_status_t list_areas(struct extent pages, struct area **areas, size_t *count)
{
    int fd = open_maps();
    FILE *maps = fd < 0 ? NULL : fdopen(fd, "r");
    if (!maps) {
        weft_error_system("cannot read /proc/thread-self/maps");
        if (fd >= 0)
            close(fd);
        return WEFT_ERR_SYSTEM;
    }
    uintptr_t start = (uintptr_t)pages.start;
    uintptr_t end = start + pages.size;
    weft_status_t status = WEFT_OK;
    *areas = NULL;
    *count = 0;
    for (struct area area; !status && next_area(maps, &area) && area.start < end;) {
        if (area.end <= start)
            continue;
        area.start = MAX(area.start, start);
        area.end = MIN(area.end, end);
        struct area *more = reallocarray(*areas, *count + 1, sizeof area);
        if (more)
            (*areas = more)[(*count)++] = area;
        else
            status = WEFT_FAIL_MEMORY("a list of mappings");
    }
    fclose(maps);
    if (status)
        free(*areas);
    return status;
}

/* If the extent is within this object's static data, widens it to all of that data. */
static int widen_to_object(struct dl_phdr_info *object, size_t size, void *user)
{
    (void)size;
    uintptr_t start = UINTPTR_MAX;
    uintptr_t end = 0;
    for (unsigned i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *part = &object->dlpi_phdr[i];
        if (part->p_type == PT_LOAD && (part->p_flags & PF_W)) {
            start = MIN(start, object->dlpi_addr + part->p_vaddr);
            end = MAX(end, object->dlpi_addr + part->p_vaddr + part->p_memsz);
        }
    }
    struct extent *found = user;
    struct extent data =
        start < end ? extent_around((void *)start, end - start) : (struct extent){0};
    if (!extent_covers(data, *found))
        return 0;
    *found = data;
    return 1;
}

static bool is_static_data(struct extent pages)
{
    return dl_iterate_phdr(widen_to_object, &pages);
}

static bool is_only_thread(void)
{
    struct stat tasks;
    return stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink == 3; /* with "." and ".." */
}

static bool holds_running_stack(struct extent pages)
{
    return extent_holds(pages, __builtin_frame_address(0));
}

static bool is_on_thread_stack(const void *address)
{
    pthread_attr_t thread;
    void *start = NULL;
    size_t size = 0;
    if (pthread_getattr_np(pthread_self(), &thread) == 0) {
        pthread_attr_getstack(&thread, &start, &size);
        pthread_attr_destroy(&thread);
    }
    return !start || extent_holds((struct extent){start, size}, address);
}

/* The program can keep its own threads off the pages, but not the C library or other libraries. */
const char *move_obstacle(void *base, size_t size)
{
    struct extent pages = extent_around(base, size);
    if (holds_running_stack(pages) || is_on_thread_stack(base))
        return "it is on the stack";
    if (extent_holds(pages, stdout) || extent_holds(pages, &errno))
        return "its pages hold the C library's own data, which a forked child changes at once";
    if (pages.size != size && !is_static_data(pages) && !is_only_thread())
        return "it is not whole pages, and another thread may be using the rest of them";
    return NULL;
}

static weft_status_t check_area(const struct area *area)
{
    if (area->access[3] != 'p')
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "it is a shared mapping already");
    if (area->access[2] == 'x')
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "it is executable");
    if (area->has_file &&
        !is_static_data((struct extent){(uint8_t *)area->start, area->end - area->start}))
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "it is a mapping of a file");
    return WEFT_OK;
}

weft_status_t move_check_access(void *base, size_t size)
{
    struct extent pages = extent_around(base, size);
    struct area *areas;
    size_t count;
    weft_status_t status = list_areas(pages, &areas, &count);
    /* Without /proc or a free descriptor the pages cannot be moved, but messages can serve. */
    if (status == WEFT_ERR_SYSTEM && extent_is_mapped(pages))
        return WEFT_OK;
    if (status)
        return status;
    size_t usable = 0;
    for (size_t i = 0; i < count; i++)
        usable += strncmp(areas[i].access, "rw", 2) == 0 ? areas[i].end - areas[i].start : 0;
    free(areas);
    if (usable != pages.size)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "the %zu bytes at %p are not all mapped and writable",
                         size, base);
    return WEFT_OK;
}

weft_status_t move_open(struct extent pages, struct backing *file)
{
    int fd;
    void *view;
    dl_iterate_phdr(widen_to_object, &pages);
    weft_status_t status = weft_shared_memory_create("weft-region", pages.size, &fd, &view);
    if (status)
        return status;
    madvise(view, pages.size, MADV_DONTDUMP); /* a core file has the moved pages already */
    *file = (struct backing){fd, pages, view};
    return WEFT_OK;
}

void move_close(const struct backing *file)
{
    munmap(file->view, file->span.size);
    close(file->fd);
}

static off_t place_in(const struct backing *file, const void *address)
{
    return (off_t)extent_offset(file->span, address);
}

bool move_discard(const struct backing *file, struct extent pages)
{
    return fallocate(file->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                     place_in(file, pages.start), (off_t)pages.size) == 0;
}

/* A move that is under way. */
struct move {
    const struct backing *file;
    size_t page;
    int pagemap;
};

/* It is a bare system call, as a sanitizer would object to reading the gaps between variables. */
static bool save(const struct move *move, uintptr_t from, uintptr_t to)
{
    if (from < to && lseek(move->file->fd, place_in(move->file, (void *)from), SEEK_SET) < 0)
        return false;
    while (from < to) {
        long written = syscall(SYS_write, move->file->fd, from, to - from);
        if (written <= 0)
            return false;
        from += (uintptr_t)written;
    }
    return true;
}

static bool read_entries(const struct move *move, uintptr_t address, uint64_t *entries,
                         size_t count)
{
    off_t place = (off_t)(address / move->page * sizeof *entries);
    return pread(move->pagemap, entries, count * sizeof *entries, place) ==
           (ssize_t)(count * sizeof *entries);
}

/* Anonymous pages that nobody has touched are zeros, as the file's holes are. */
static bool save_touched(const struct move *move, const struct area *area)
{
    uintptr_t run = area->start; /* the pages from here to `at` are touched, and not yet saved */
    for (uintptr_t at = area->start; at < area->end;) {
        uint64_t entries[ENTRIES_PER_READ];
        size_t count = MIN(ENTRIES_PER_READ, (area->end - at) / move->page);
        if (!read_entries(move, at, entries, count))
            return false;
        for (size_t i = 0; i < count; i++, at += move->page) {
            if (entries[i] & PAGE_TOUCHED)
                continue;
            if (!save(move, run, at))
                return false;
            run = at + move->page;
        }
    }
    return save(move, run, area->end);
}

/* An emulator may pass the host's pagemap through, and trusting that would lose data. */
static bool pagemap_is_true(const struct move *move)
{
    uint64_t entry = 0;
    errno = ENOTSUP;
    return read_entries(move, (uintptr_t)&entry, &entry, 1) && (entry & PAGE_TOUCHED);
}

/* Nothing may write to pages between copying and replacing them, not even a signal's handler. */
static void block_signals(sigset_t *before)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, before);
}

static void *map_place(const struct backing *file, struct extent pages)
{
    void *shared =
        mmap(NULL, pages.size, READ_WRITE, MAP_SHARED, file->fd, place_in(file, pages.start));
    return shared == MAP_FAILED ? NULL : shared;
}

static weft_status_t move_areas(const struct move *move, const struct area *areas, size_t count,
                                struct extent pages)
{
    sigset_t before;
    block_signals(&before);
    /* An earlier region may have left data where this one needs holes. */
    bool saved = move_discard(move->file, pages);
    for (const struct area *area = areas; saved && area < areas + count; area++)
        saved = area->has_file ? save(move, area->start, area->end) : save_touched(move, area);
    bool moved = saved && move_into_place(map_place(move->file, pages), pages);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return moved ? WEFT_OK
                 : WEFT_FAIL_SYSTEM("cannot move %zu bytes onto shared memory", pages.size);
}

weft_status_t move_to_file(const struct backing *file, struct extent pages)
{
    struct area *areas;
    size_t count;
    weft_status_t status = list_areas(pages, &areas, &count);
    if (status)
        return status;
    for (size_t i = 0; !status && i < count; i++)
        status = check_area(&areas[i]);
    if (!status) {
        const struct move move = {
            file, (size_t)getpagesize(),
            WEFT_NEW_FD(open("/proc/thread-self/pagemap", O_RDONLY | O_CLOEXEC))};
        status = move.pagemap >= 0 && pagemap_is_true(&move)
                     ? move_areas(&move, areas, count, pages)
                     : WEFT_FAIL_SYSTEM(
                           "cannot tell from /proc/thread-self/pagemap which pages are in use");
        if (move.pagemap >= 0)
            close(move.pagemap);
    }
    free(areas);
    return status;
}

static bool load(int fd, uint8_t *into, off_t from, off_t to)
{
    for (ssize_t got; from < to; from += got, into += got)
        if ((got = pread(fd, into, (size_t)(to - from), from)) <= 0)
            return false;
    return true;
}

void *move_copy(const struct backing *file, struct extent pages)
{
    uint8_t *copy =
        mmap(NULL, pages.size, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (copy == MAP_FAILED)
        return NULL;
    const off_t start = place_in(file, pages.start);
    const off_t end = start + (off_t)pages.size;
    for (off_t hole = start;;) {
        off_t data = lseek(file->fd, hole, SEEK_DATA);
        if (data >= end || (data < 0 && errno == ENXIO))
            return copy;
        if (data < 0 || (hole = lseek(file->fd, data, SEEK_HOLE)) < 0 ||
            !load(file->fd, copy + (data - start), data, MIN(hole, end)))
            break;
    }
    munmap(copy, pages.size);
    return NULL;
}

bool move_into_place(void *mapping, struct extent pages)
{
    if (!mapping)
        return false;
    if (mremap(mapping, pages.size, pages.size, MREMAP_MAYMOVE | MREMAP_FIXED, pages.start) !=
        MAP_FAILED)
        return true;
    munmap(mapping, pages.size);
    return false;
}

/* A move back that is under way. */
struct homecoming {
    const struct backing *file;
    struct extent pages;
    bool moved;
};

/* makecontext passes only integers. */
static _Thread_local struct homecoming *homecoming;

static void come_home(void)
{
    struct homecoming *home = homecoming;
    home->moved = move_into_place(move_copy(home->file, home->pages), home->pages);
}

/* The caller's own stack is in the pages, as a coroutine's may be, and must rest during the copy.
 */
static void come_home_on_another_stack(void)
{
    void *stack =
        mmap(NULL, SPARE_STACK, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED)
        return;
    ucontext_t here;
    ucontext_t there;
    getcontext(&there);
    there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = SPARE_STACK};
    there.uc_link = &here;
    makecontext(&there, come_home, 0);
    swapcontext(&here, &there);
    munmap(stack, SPARE_STACK);
}

bool move_back(const struct backing *file, struct extent pages)
{
    sigset_t before;
    block_signals(&before);
    struct homecoming home = {file, pages, false};
    homecoming = &home;
    if (holds_running_stack(pages))
        come_home_on_another_stack();
    else
        come_home();
    homecoming = NULL;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return home.moved;
}
