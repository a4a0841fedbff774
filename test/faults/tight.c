/* In a tight place Weft works, falls back, or says which limit it met. It never hangs or dies. */
#include "test/faults/pair.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum outcome {
    WORKED,
    EXPLAINED = 2, /* 1 is how a sanitizer exits */
    UNTOUCHED,     /* it worked, without reaching the fault */
};

/* Takes the result of rank_init. */
static enum outcome go_on(struct rank *self, weft_status_t status)
{
    if (!status)
        status = rank_open(self);
    if (!status)
        status = rank_exchange(self);
    if (status)
        fprintf(stderr, "rank %d: %s\n", self->rank, weft_last_error());
    weft_finalize(self->w);
    return status ? EXPLAINED : WORKED;
}

static int attempt(struct rank *self)
{
    return (int)go_on(self, rank_init(self));
}

/* Both ranks' errors and warnings go to one file, in which a failure's cause must appear. */
static enum outcome try_pair(rank_fn *fn, const char *conduit, long step, const char *cause)
{
    int statuses[2];
    int saved = dup(STDERR_FILENO);
    int log = open("log", O_RDWR | O_CREAT | O_TRUNC | O_APPEND, 0600);
    dup2(log, STDERR_FILENO);
    pair_run(fn, conduit, step, statuses);
    dup2(saved, STDERR_FILENO);
    char text[8192] = "";
    ck_assert_int_ge(pread(log, text, sizeof text - 1, 0), 0);
    close(saved);
    close(log);
    for (int rank = 0; rank < 2; rank++)
        ck_assert_msg(statuses[rank] != EXIT_FAILURE && statuses[rank] <= UNTOUCHED,
                      "%s, step %ld: rank %d gave %d\n%s", conduit, step, rank, statuses[rank],
                      text);
    bool failed = statuses[0] == EXPLAINED || statuses[1] == EXPLAINED;
    /* A rank whose rml link has broken may hear of the other's drop before it learns why. */
    bool overtaken =
        strstr(text, "failed: it dropped this") || strstr(text, "gone: it dropped this");
    ck_assert_msg(!failed || overtaken || strcasestr(text, cause), "%s, step %ld: no \"%s\" in\n%s",
                  conduit, step, cause, text);
    return failed ? EXPLAINED : (enum outcome)statuses[step % 2];
}

/* Steps alternate between the ranks, and each pair of steps has more room than the last. */
static bool is_confined(const struct rank *self)
{
    return self->step % 2 == self->rank;
}

static void set_limit(__rlimit_resource_t resource, rlim_t value)
{
    MUST(setrlimit(resource, &(struct rlimit){value, value}) == 0);
}

static int lack_descriptors(struct rank *self)
{
    if (is_confined(self))
        set_limit(RLIMIT_NOFILE, (rlim_t)(4 + self->step / 2));
    return attempt(self);
}

START_TEST(few_descriptors)
{
    ck_assert_int_eq(try_pair(lack_descriptors, conduits[_i], 0, "open files"), EXPLAINED);
    /* libfabric is slow to load, and calls some of these failures "Input/output error". */
    bool rdma = strcmp(conduits[_i], "rdma") == 0;
    for (long step = 1; step < 80; step += rdma ? 7 : 1)
        try_pair(lack_descriptors, conduits[_i], step, rdma ? "" : "open files");
    ck_assert_int_eq(try_pair(lack_descriptors, conduits[_i], 80, "open files"), WORKED);
}
END_TEST

static int lack_file_size(struct rank *self)
{
    if (is_confined(self))
        set_limit(RLIMIT_FSIZE, (rlim_t)8192 << self->step / 2);
    set_limit(RLIMIT_MEMLOCK, 0);
    return attempt(self);
}

START_TEST(small_files_and_no_locked_memory)
{
    for (long step = 0; step < 16; step++)
        ck_assert_int_eq(try_pair(lack_file_size, "shm,tcp", step, "ulimit -f"), WORKED);
    ck_assert_int_eq(try_pair(lack_file_size, "shm", 0, "ulimit -f"), EXPLAINED);
}
END_TEST

#ifndef __SANITIZE_ADDRESS__ /* its allocator ends the process when address space runs out */
static int lack_address_space(struct rank *self)
{
    char pages[32] = "";
    int fd = open("/proc/self/statm", O_RDONLY);
    MUST(read(fd, pages, sizeof pages - 1) > 0);
    if (is_confined(self))
        set_limit(RLIMIT_AS, (rlim_t)(strtol(pages, NULL, 10) + self->step / 2 * 8) * 4096);
    return attempt(self);
}

START_TEST(little_memory)
{
    ck_assert_int_eq(try_pair(lack_address_space, conduits[_i], 0, "memory"), EXPLAINED);
    for (long step = 1; step < 160; step++)
        try_pair(lack_address_space, conduits[_i], step, "memory");
    ck_assert_int_eq(try_pair(lack_address_space, conduits[_i], 2000, "memory"), WORKED);
}
END_TEST
#endif

static long allocations_left = -1;

static size_t least_counted_size;
static const char *counted_library; /* if set, only those with this in their name are counted */

static bool is_counted(const void *caller)
{
    Dl_info library;
    return !counted_library ||
           (dladdr(caller, &library) && strstr(basename(library.dli_fname), counted_library));
}

static bool refuse_allocation(const void *caller, size_t size)
{
    if (size < least_counted_size || !is_counted(caller) || allocations_left-- > 0)
        return false;
    errno = ENOMEM;
    return true;
}

/* These stand in front of the allocator, for every library in the process. */
#define ALLOCATOR(name, parameters, arguments)                                                     \
    WEFT_API __attribute__((no_sanitize("address", "undefined"))) void *name parameters            \
    {                                                                                              \
        static __typeof__(name) *real;                                                             \
        if (!real)                                                                                 \
            real = (__typeof__(name) *)dlsym(RTLD_NEXT, #name);                                    \
        bool refused =                                                                             \
            allocations_left >= 0 && refuse_allocation(__builtin_return_address(0), size);         \
        return refused ? NULL : real arguments;                                                    \
    }

ALLOCATOR(malloc, (size_t size), (size))
ALLOCATOR(calloc, (size_t nmemb, size_t size), (nmemb, size))
ALLOCATOR(realloc, (void *ptr, size_t size), (ptr, size))

/* On rdma, libfabric's allocations are not under test, and other conduits cover most of init. */
static int lack_one_allocation(struct rank *self)
{
    bool rdma = strcmp(self->conduit, "rdma") == 0;
    counted_library = rdma ? "weft_conduit_rdma" : NULL;
    if (is_confined(self))
        allocations_left = self->step / 2;
    weft_status_t status = rank_init(self);
    counted_library = rdma ? "weft" : NULL;
    enum outcome outcome = go_on(self, status);
    MUST(allocations_left < 0 || outcome == WORKED);
    return (int)(allocations_left < 0 ? outcome : UNTOUCHED);
}

/* Leaves libfabric loaded and started here, so that no rank has to pay for that. */
static void preload_libfabric(void)
{
    pair_isolate();
    setenv("FI_OFI_RXM_MSG_RX_SIZE", "64", 1); /* or each would fill 64 MiB of buffers */
    weft_t *w;
    weft_options_t options = WEFT_OPTIONS_INIT;
    options.settings = (const char *[]){"boot=solo", "conduit=rdma", NULL};
    ck_assert_int_eq(weft_init(&w, &options), WEFT_OK);
    ck_assert_int_eq(weft_finalize(w), WEFT_OK);
}

START_TEST(each_allocation_can_fail)
{
    if (strcmp(conduits[_i / 2], "rdma") == 0)
        preload_libfabric();
    long step = _i % 2;
    while (try_pair(lack_one_allocation, conduits[_i / 2], step, "memory") != UNTOUCHED)
        step += 2;
    ck_assert_int_gt(step, 100);
}
END_TEST

/* Rank 1 cannot make a link for rank 0's first frame, and stays until rank 0 has given up. */
static int fail_to_link(struct rank *self)
{
    MUST(!rank_init(self));
    rank_meet(self);
    if (self->rank == 0) {
        MUST(weft_ep_create(self->w, &self->ep) == WEFT_ERR_PEER_LOST);
    } else {
        if (counted_library)
            allocations_left = 0;
        else
            set_limit(RLIMIT_FSIZE, 8192);
        while (poll(&(struct pollfd){.fd = self->fd, .events = POLLIN}, 1, 0) == 0)
            weft_wait(self->w, 1);
        MUST(self->losses == 1);
    }
    rank_meet(self);
    MUST(!weft_finalize(self->w));
    return EXPLAINED;
}

START_TEST(a_peer_that_is_lost_before_it_has_a_link_is_told)
{
    try_pair(fail_to_link, "shm", 0, "ulimit -f");
    if (count_conduits() > 2) {
        counted_library = "weft_conduit_rdma";
        try_pair(fail_to_link, "rdma", 0, "out of memory for its first frame");
    }
}
END_TEST

/* Rank 1 has most likely called by the time that rank 0 fails, once, to make a ring for it. */
static int fail_to_link_once(struct rank *self)
{
    MUST(!rank_init(self));
    rank_meet(self);
    if (self->rank == 0) {
        usleep(50000);
        allocations_left = 0;
    }
    MUST(weft_ep_create(self->w, &self->ep) == WEFT_ERR_REVOKED);
    MUST(!weft_finalize(self->w) && !self->losses);
    return EXPLAINED;
}

START_TEST(a_passing_lack_of_memory_loses_no_peer)
{
    counted_library = "weft_conduit_shm";
    try_pair(fail_to_link_once, "shm", 0, "a file of rings");
}
END_TEST

/* The message is known by its size, since its arrival may first cause other allocations. */
static int refuse_a_letter(struct rank *self)
{
    static const uint8_t letter[3000];
    MUST(!rank_init(self) && !rank_open(self) && !rank_exchange(self));
    rank_meet(self);
    if (self->rank == 0) {
        weft_buffer_t *buffer;
        MUST(!weft_buffer_create(self->w, &buffer));
        MUST(!weft_dss_pack(buffer, letter, sizeof letter, WEFT_TYPE_UINT8));
        MUST(!weft_rml_send(self->w, weft_rml_name(self->w, 1), RANK_TAG, &buffer, NULL, NULL));
    } else {
        least_counted_size = sizeof letter;
        allocations_left = 0;
    }
    while (allocations_left >= 0)
        weft_wait(self->w, 1);
    MUST(!weft_finalize(self->w));
    return EXPLAINED;
}

START_TEST(an_rml_message_is_not_dropped_in_silence)
{
    try_pair(refuse_a_letter, "shm", 0, "the addressee ran out of memory");
}
END_TEST

/* What container runtimes and sandboxes are known to deny. */
static const uint32_t denied_calls[] = {
    SYS_memfd_create, SYS_membarrier,        SYS_process_vm_readv, SYS_process_vm_writev,
    SYS_pidfd_open,   SYS_sched_setaffinity, SYS_sched_yield,      SYS_fchmod,
};

static int lack_a_system_call(struct rank *self)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, denied_calls[self->step / 2], 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    if (is_confined(self))
        MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, filter}) == 0);
    return attempt(self);
}

START_TEST(denied_system_calls)
{
    for (long step = 0; step < 2 * COUNT(denied_calls); step++)
        ck_assert_int_eq(try_pair(lack_a_system_call, "shm,tcp", step, ""), WORKED);
    ck_assert_int_eq(try_pair(lack_a_system_call, "shm", 0, "memfd_create"), EXPLAINED);
}
END_TEST

/* With no capabilities even root is an ordinary user, who may not look into such a process. */
static int lack_privilege(struct rank *self)
{
    struct __user_cap_data_struct none[2] = {{0}};
    MUST(syscall(SYS_capset, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3, 0},
                 none) == 0);
    MUST(prctl(PR_SET_DUMPABLE, self->step < 2 || !is_confined(self)) == 0);
    return attempt(self);
}

START_TEST(no_privilege_and_a_hidden_process)
{
    for (long step = 0; step < 4; step++)
        ck_assert_int_eq(try_pair(lack_privilege, conduits[_i], step, ""), WORKED);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("tight");
    int count = count_conduits();
    TCase *limits = test_case(suite, "limits");
    tcase_add_loop_test(limits, few_descriptors, 0, count);
    tcase_add_test(limits, small_files_and_no_locked_memory);
#ifndef __SANITIZE_ADDRESS__
    tcase_add_loop_test(limits, little_memory, 0, 2);
#endif
    tcase_add_test(limits, a_peer_that_is_lost_before_it_has_a_link_is_told);
    tcase_add_test(limits, a_passing_lack_of_memory_loses_no_peer);
    tcase_add_test(limits, an_rml_message_is_not_dropped_in_silence);
    tcase_add_test(limits, denied_system_calls);
    tcase_add_loop_test(limits, no_privilege_and_a_hidden_process, 0, count);
#ifndef __SANITIZE_ADDRESS__ /* with it, these cases find leaks too */
    if (count == 3 && !wants_slow("each_allocation_can_fail on rdma"))
        count = 2;
#endif
    tcase_add_loop_test(test_case(suite, "allocations"), each_allocation_can_fail, 0, 2 * count);
    return suite;
}
