#include "test/support/support.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define TIMEOUT_S 240
#define EXIT_SKIP 77
#define MAX_MESSAGE 65536
#define SHOWN_AT_EACH_END 10000

static char scratch[] = "/tmp/weft-test-XXXXXX";

/* Results stay reachable from here, so that the leak checker passes over them. */
static struct kept {
    struct kept *next;
    char *text;
} * kept;

static char *keep(char *text)
{
    struct kept *entry = malloc(sizeof *entry);
    ck_assert(entry && text);
    *entry = (struct kept){.next = kept, .text = text};
    kept = entry;
    return text;
}

static const char *read_and_close(int fd)
{
    off_t size = lseek(fd, 0, SEEK_END);
    char *text = keep(calloc(1, (size_t)size + 1));
    ck_assert_int_eq(pread(fd, text, (size_t)size, 0), size);
    close(fd);
    return text;
}

static int capture(void)
{
    int fd = memfd_create("output", MFD_CLOEXEC);
    ck_assert_int_eq(fcntl(fd, F_SETFL, O_APPEND), 0);
    return fd;
}

struct result run(const char *format, ...)
{
    char *command;
    va_list args;
    va_start(args, format);
    ck_assert_int_ge(vasprintf(&command, format, args), 0);
    va_end(args);
    keep(command);

    int out = capture();
    int err = capture();
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, err, STDERR_FILENO);
    pid_t pid;
    /* Called sh, bash keeps to POSIX. Not every /bin/sh has pipefail. */
    char *argv[] = {"sh", "-o", "pipefail", "-c", command, NULL};
    ck_assert_int_eq(posix_spawn(&pid, "/bin/bash", &actions, NULL, argv, environ), 0);
    posix_spawn_file_actions_destroy(&actions);

    int status;
    ck_assert_int_eq(waitpid(pid, &status, 0), pid);
    return (struct result){
        .status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
        .command = command,
        .out = read_and_close(out),
        .err = read_and_close(err),
    };
}

void write_file(const char *path, const char *text)
{
    char folder[PATH_MAX];
    for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        mkdir(folder, 0755);
    }
    FILE *file = fopen(path, "w");
    ck_assert_msg(file, "cannot write %s", path);
    fputs(text, file);
    ck_assert_int_eq(fclose(file), 0);
}

uint64_t next_random(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    uint64_t mixed = (*seed ^ *seed >> 32) * 0xD6E8FEB86659FD93U;
    return mixed ^ mixed >> 32;
}

/* The cause of a failure is often the last thing in a long output, so only the middle is cut. */
static const char *abridge(const char *text)
{
    size_t length = strlen(text);
    if (length <= (size_t)2 * SHOWN_AT_EACH_END)
        return text;
    char *both;
    ck_assert_int_gt(asprintf(&both, "%.*s\n[...]\n%s", SHOWN_AT_EACH_END, text,
                              text + length - SHOWN_AT_EACH_END),
                     0);
    return keep(both);
}

void assert_status_at(const char *file, int line, struct result result, int status)
{
    ck_assert_msg(result.status == status, "%s:%d: `%s` gave %d, not %d\n%s%s", file, line,
                  result.command, result.status, status, abridge(result.out), abridge(result.err));
}

const char *output_at(const char *file, int line, struct result result)
{
    assert_status_at(file, line, result, 0);
    return result.out;
}

void assert_has_at(const char *file, int line, const char *text, const char *part, bool wanted)
{
    ck_assert_msg((strstr(text, part) != NULL) == wanted, "%s:%d: \"%s\" is %s:\n%s", file, line,
                  part, wanted ? "missing from" : "unwanted in", abridge(text));
}

void skip(const char *reason)
{
    printf("skipped: %s\n", reason);
    exit(EXIT_SKIP);
}

bool wants_slow(const char *cases)
{
    const char *all = getenv("TEST_ALL");
    if (all && strcmp(all, "1") == 0)
        return true;
    printf("skipped %s: slow cases need contrib/quickstart test --all\n", cases);
    return false;
}

void require(const char *command, const char *reason)
{
    if (system(command) != 0) /* NOLINT(cert-env33-c): the tests' own commands */
        skip(reason);
}

static void enter_fresh_folder(void)
{
    char home[PATH_MAX];
    snprintf(home, sizeof home, "%s/XXXXXX", scratch);
    ck_assert_ptr_nonnull(mkdtemp(home));
    ck_assert_int_eq(chdir(home), 0);
    setenv("HOME", home, 1);
}

TCase *test_case(Suite *suite, const char *name)
{
    TCase *tcase = tcase_create(name);
    tcase_add_checked_fixture(tcase, enter_fresh_folder, NULL);
    tcase_set_timeout(tcase, TIMEOUT_S);
    suite_add_tcase(suite, tcase);
    return tcase;
}

static void set_environment(void)
{
    for (char **entry = environ; *entry;) {
        char name[PATH_MAX];
        if (sscanf(*entry, "%4095[^=]", name) == 1 && strncmp(name, "WEFT_", 5) == 0)
            unsetenv(name);
        else
            entry++;
    }
    char *path;
    if (asprintf(&path, "%s/test/bin:%s", BUILD_DIR, getenv("PATH")) < 0)
        abort();
    setenv("PATH", path, 1);
    free(path);
    setenv("BUILD", BUILD_DIR, 1);
    setenv("SOURCE", SOURCE_DIR, 1);
    umask(022);
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
    (void)info, (void)kind, (void)walk;
    return remove(path);
}

int main(void)
{
    set_environment();
    Suite *suite = test_suite();
    if (!mkdtemp(scratch) || chmod(scratch, 0755) != 0) {
        perror(scratch);
        return EXIT_FAILURE;
    }
    /* Open MPI's launchers would share one folder in /tmp, which each removes when it is empty. */
    setenv("TMPDIR", scratch, 1);
    check_set_max_msg_size(MAX_MESSAGE);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    if (srunner_ntests_run(runner) == 0) {
        fputs("no test was run; see CK_RUN_CASE and CK_RUN_SUITE\n", stderr);
        failed++;
    }
    srunner_free(runner);
    nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
