/* Strangers at a rank's shm and rml sockets and its memory, and a peer that has scribbled on its
 * ring. */
#include "components/conduit/shm/ring.h"
#include "test/faults/pair.h"
#include "util/stream/handshake.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_FD 64
#define SILENT 1000
#define NOBODY 65534

enum door {
    SHM,
    RML,
    DOORS
};

struct name {
    struct sockaddr_un address;
    socklen_t size;
    enum door door;
};

static struct name own_listener(enum door door)
{
    for (int fd = 0;; fd++) {
        struct name name = {.size = sizeof name.address, .door = door};
        MUST(fd < MAX_FD);
        if (getsockname(fd, (struct sockaddr *)&name.address, &name.size) == 0 &&
            strncmp(name.address.sun_path + 1, "weft-", 5) == 0 &&
            (strncmp(name.address.sun_path + 1, "weft-shm-", 9) == 0) == (door == SHM))
            return name;
    }
}

static int call(const struct name *name)
{
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    MUST(connect(fd, (const struct sockaddr *)&name->address, name->size) == 0);
    return fd;
}

/* Serves the job until a child that plays the stranger has ended. */
static int endure(struct rank *self, void (*stranger)(const struct name *name))
{
    MUST(!rank_init(self) && !rank_open(self) && !rank_exchange(self));
    int descriptors = count_descriptors();
    unsigned handled = self->handled;
    struct name name = own_listener((enum door)self->step);
    rank_meet(self);
    pid_t child = fork();
    if (child == 0) {
        stranger(&name);
        _exit(0);
    }
    int status;
    while (waitpid(child, &status, WNOHANG) == 0) {
        weft_wait(self->w, 1);
        MUST(count_descriptors() < descriptors + 100);
    }
    while (weft_wait(self->w, 10) == WEFT_OK || count_descriptors() > descriptors)
        continue;
    MUST(status == 0 && self->handled == handled);
    rank_meet(self);
    MUST(!rank_exchange(self) && !self->losses);
    return weft_finalize(self->w);
}

/* A stream first says why. */
static void expect_hang_up(const struct name *name, int fd)
{
    struct greeting refusal;
    if (name->door == RML)
        MUST(read(fd, &refusal, sizeof refusal) == sizeof refusal &&
             refusal.kind > GREETING_WELCOME);
    MUST(read(fd, &refusal, 1) <= 0);
    close(fd);
}

static void send_junk(const struct name *name)
{
    uint64_t seed = 1;
    size_t least = name->door == RML ? sizeof(struct greeting) : 1;
    for (size_t size = least; size < least + 64; size++) {
        uint64_t junk[32] = {next_random(&seed), next_random(&seed), size % 2 | UINT64_C(64) << 32};
        int fd = call(name);
        MUST(write(fd, junk, size) == (ssize_t)size);
        expect_hang_up(name, fd);
    }
}

static void say_nothing(const struct name *name)
{
    struct rlimit limit;
    MUST(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    limit.rlim_cur = limit.rlim_max;
    MUST(setrlimit(RLIMIT_NOFILE, &limit) == 0);
    int first = call(name);
    for (int i = 1; i < SILENT; i++)
        call(name);
    expect_hang_up(name, first);
}

static void be_another_user(const struct name *name)
{
    pid_t rank = getppid();
    MUST(setresuid(NOBODY, NOBODY, NOBODY) == 0);
    expect_hang_up(name, call(name));
    for (int fd = 0; fd < MAX_FD; fd++) {
        char path[64];
        snprintf(path, sizeof path, "/proc/%d/fd/%d", rank, fd);
        MUST(open(path, O_RDONLY) < 0 && errno == EACCES);
    }
}

static int endure_junk(struct rank *self)
{
    return endure(self, send_junk);
}

static int endure_silence(struct rank *self)
{
    return endure(self, say_nothing);
}

static int endure_another_user(struct rank *self)
{
    return endure(self, be_another_user);
}

START_TEST(junk_and_wrong_secrets_get_nowhere)
{
    pair_pass_step(endure_junk, "shm", _i);
}
END_TEST

START_TEST(silent_callers_hold_few_descriptors)
{
    pair_pass_step(endure_silence, "shm", _i);
}
END_TEST

START_TEST(another_user_gets_nowhere)
{
    pair_pass(endure_another_user, "shm");
}
END_TEST

/* The ring is new, so it has not wrapped, and has room. */
static void publish_noise(struct ring *ring, uint64_t *seed)
{
    struct cursor cursor = cursor_at_start(ring, &(struct shape){.queue = 65536});
    for (int left = 100; left;) {
        if (!cursor_next(&cursor)->word) {
            uint64_t tags[] = {IN_BULK, 1 + next_random(seed) % MAX_INLINE, next_random(seed)};
            struct extent *extent = (struct extent *)cursor_next(&cursor)->frame;
            extent->offset = next_random(seed) >> next_random(seed) % 64 << 6;
            extent->size = next_random(seed) >> next_random(seed) % 64;
            uint64_t tag = tags[next_random(seed) % 3];
            cursor_next(&cursor)->word =
                (next_random(seed) & HEADER_MASK) | tag << WEFT_FRAME_HEADER_BITS;
            left--;
        }
        size_t size = (cursor_next(&cursor)->word >> WEFT_FRAME_HEADER_BITS) - 1;
        cursor.passed = cursor_after(&cursor, size <= MAX_INLINE ? size : sizeof(struct extent));
    }
}

/* On this rank's two rings, one of which is outbound. */
static void scribble(uint64_t seed)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    MUST(maps);
    for (char line[512]; fgets(line, sizeof line, maps);) {
        if (strstr(line, "weft-ring"))
            publish_noise((struct ring *)strtoul(line, NULL, 16), &seed);
    }
    fclose(maps);
}

static int suffer_noise(struct rank *self)
{
    MUST(!rank_init(self) && !rank_open(self) && !rank_exchange(self));
    rank_meet(self);
    if (self->rank == 1)
        scribble((uint64_t)self->step);
    rank_meet(self);
    while (self->rank == 0 && !self->losses)
        MUST(!weft_wait(self->w, WEFT_FOREVER));
    MUST(self->rank == 1 || strstr(self->loss, "frame"));
    rank_meet(self);
    return self->rank == 0 ? weft_finalize(self->w) : 0;
}

START_TEST(noise_in_a_ring_loses_only_its_sender)
{
    int statuses[2];
    ck_assert_ptr_nonnull(freopen("warnings", "w", stderr));
    pair_run(suffer_noise, "shm", _i, statuses);
    ck_assert_msg(!statuses[0] && !statuses[1], "%s", output_of("cat warnings"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("strangers");
    TCase *shm = test_case(suite, "shm");
    tcase_add_loop_test(shm, junk_and_wrong_secrets_get_nowhere, 0, DOORS);
    tcase_add_loop_test(shm, silent_callers_hold_few_descriptors, 0, DOORS);
    tcase_add_loop_test(shm, noise_in_a_ring_loses_only_its_sender, 0, 20);
    if (geteuid() == 0)
        tcase_add_test(shm, another_user_gets_nowhere);
    else
        puts("skipped another_user_gets_nowhere: only root can become another user");
    return suite;
}
