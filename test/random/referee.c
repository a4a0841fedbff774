/*
 * referee SEED KILLS DROPS STOPS PATIENCE COMMAND...
 *
 * Runs a job of test/random/rank, which COMMAND launches. It kills up to KILLS ranks, lets them
 * make up to DROPS drops, and if STOPS is not 0 stops and continues them all the while. It prints
 * what it did, and exits with 0 if every rank that it spared has finished. If the ranks make no
 * headway for PATIENCE seconds, it ends the job, and exits with 3. Before that it runs the command
 * in $ON_HANG with their process ids.
 */
#include "test/random/dice.h"
#include "test/random/table.h"

#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define US INT64_C(1000)
#define MS (1000 * US)
#define SECOND (1000 * MS)
#define HANG_STATUS 3

static struct table *table;
static struct dice dice;
static int kills_left;
static int kills;
static int stops;
static int64_t resume_ns[MAX_RANKS];

static int64_t now_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

static bool change(int rank, enum state from, enum state to)
{
    return atomic_compare_exchange_strong(&table->seats[rank].state, &from, to);
}

static int count_seats(enum state state)
{
    int count = 0;
    for (int rank = 0; rank < table->size; rank++)
        count += table->seats[rank].state == state;
    return count;
}

static void plan_kill(int within)
{
    if (kills_left > 0 && kills + 1 < table->size)
        table->due = table->clock + 1 + below(&dice, within);
}

/* The victim is often the lowest rank, which coordinates. The next kill often hits the recovery. */
static void strike(void)
{
    int rank = one_in(&dice, 3) ? 0 : table->victim;
    while (table->seats[rank].state == KILLED)
        rank = (rank + 1) % table->size;
    usleep((useconds_t)below(&dice, 1 << below(&dice, 13)));
    if (!change(rank, PLAYING, KILLED) && !change(rank, STOPPED, KILLED))
        return;
    kill(table->seats[rank].pid, SIGKILL);
    kills++;
    kills_left--;
    plan_kill(one_in(&dice, 2) ? 1 + 20 * table->size : table->length / 2);
}

/* Some stops outlast the second after which a collective counts as stalled. */
static void stop_one(void)
{
    int rank = below(&dice, table->size);
    if (!change(rank, PLAYING, STOPPED))
        return;
    kill(table->seats[rank].pid, SIGSTOP);
    resume_ns[rank] = now_ns(CLOCK_MONOTONIC) +
                      (one_in(&dice, 500) ? 1300 * MS : US * below(&dice, 1 << below(&dice, 16)));
    stops++;
}

/* A rank cannot finish while it is marked as stopped, so none that is exiting gets this signal. */
static void resume_those_due(void)
{
    for (int rank = 0; rank < table->size; rank++) {
        if (table->seats[rank].state == STOPPED && now_ns(CLOCK_MONOTONIC) >= resume_ns[rank]) {
            kill(table->seats[rank].pid, SIGCONT);
            change(rank, STOPPED, PLAYING);
        }
    }
}

static bool await_alarm(void)
{
    int64_t until_ns = now_ns(CLOCK_REALTIME) + US * (500 + below(&dice, 5000));
    return sem_timedwait(&table->alarm, &(struct timespec){(time_t)(until_ns / SECOND),
                                                           (long)(until_ns % SECOND)}) == 0;
}

static _Noreturn void end_hung_job(pid_t launcher)
{
    char pids[MAX_RANKS][16];
    char *words[MAX_RANKS + 5] = {"sh", "-c", "$ON_HANG \"$@\"", "sh"};
    for (int rank = 0, count = 4; rank < table->size; rank++) {
        snprintf(pids[rank], sizeof *pids, "%d", (int)table->seats[rank].pid);
        if (table->seats[rank].state != KILLED)
            words[count++] = pids[rank];
    }
    pid_t reporter = getenv("ON_HANG") ? fork() : -1;
    if (reporter == 0)
        _exit(execvp(words[0], words));
    if (reporter > 0)
        waitpid(reporter, NULL, 0);
    kill(launcher, SIGTERM);
    waitpid(launcher, NULL, 0);
    errx(HANG_STATUS, "the job hangs");
}

/* Stops cease when the ranks have stood still for a while, since they could wake a hung one. */
static int watch(pid_t launcher, bool stopping, int64_t patience_ns)
{
    int status;
    bool has_begun = false;
    unsigned calls = 0;
    int64_t moved_ns = now_ns(CLOCK_MONOTONIC);
    while (waitpid(launcher, &status, WNOHANG) == 0) {
        if (calls != table->calls) {
            calls = table->calls;
            moved_ns = now_ns(CLOCK_MONOTONIC);
        }
        const int64_t still_ns = now_ns(CLOCK_MONOTONIC) - moved_ns;
        if (still_ns > patience_ns)
            end_hung_job(launcher);
        if (!has_begun && table->size && !count_seats(STARTING)) {
            has_begun = true;
            plan_kill(table->length);
        }
        if (await_alarm())
            strike();
        else if (has_begun && stopping && still_ns < 20 * MS && one_in(&dice, 5))
            stop_one();
        resume_those_due();
    }
    return status;
}

static void lay_table(void)
{
    int fd = open(TABLE_FILE, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0 || ftruncate(fd, sizeof *table) != 0)
        err(EXIT_FAILURE, TABLE_FILE);
    table = mmap(NULL, sizeof *table, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (table == MAP_FAILED || sem_init(&table->alarm, true, 0) != 0)
        err(EXIT_FAILURE, TABLE_FILE);
}

int main(int argc, char **argv)
{
    if (argc < 7)
        errx(2, "usage: referee SEED KILLS DROPS STOPS PATIENCE COMMAND...");
    lay_table();
    dice = fork_dice((struct dice){strtoull(argv[1], NULL, 10)}, 0);
    kills_left = (int)strtol(argv[2], NULL, 10);
    table->drops = (int)strtol(argv[3], NULL, 10);
    pid_t launcher = fork();
    if (launcher < 0 || (launcher == 0 && execvp(argv[6], argv + 6)))
        err(EXIT_FAILURE, "%s", argv[6]);
    int status = watch(launcher, strtol(argv[4], NULL, 10), strtol(argv[5], NULL, 10) * SECOND);

    int drops = 0;
    for (int rank = 0; rank < table->size; rank++)
        drops += table->seats[rank].dropped;
    printf("kills %d drops %d stops %d\n", kills, drops, stops);
    if (!table->size || count_seats(FINISHED) + kills != table->size)
        errx(EXIT_FAILURE, "not every rank has finished");
    if (!WIFEXITED(status) || WEXITSTATUS(status) != (kills ? 128 + SIGKILL : 0))
        errx(EXIT_FAILURE, "the launcher has failed");
    return EXIT_SUCCESS;
}
