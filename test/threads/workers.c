/* Several workers, and the progress thread. */
#include "test/threads/scenes.h"

#include <dirent.h>
#include <poll.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#define THREADS 3

static pthread_barrier_t meeting;

static void meet(weft_msg_t *msg, void *user)
{
    (void)msg, (void)user;
    pthread_barrier_wait(&meeting);
    counted++;
}

static void *wait_for_all(void *user)
{
    while (counted < THREADS)
        OK(weft_wait(w, WEFT_FOREVER));
    return user;
}

/* No handler returns until each of the others has begun. */
void parallel(const char *how)
{
    (void)how;
    MUST(weft_workers(w) == THREADS);
    pthread_barrier_init(&meeting, NULL, THREADS);
    OK(weft_am_register(ep, OWN_HANDLER, meet, NULL));
    OK(weft_barrier(ep, NULL));
    if (me == 0) {
        await_flag("left"); /* or a handler could hold rank 1's only thread in the barrier */
        for (int i = 0; i < THREADS; i++)
            poke(new_lane(ep, 0), 1, OWN_HANDLER);
        return;
    }
    raise_flag("left");
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        threads[i] = spawn(wait_for_all, NULL);
    for (int i = 0; i < THREADS; i++)
        join(threads[i]);
}

/* The pauses only make it likely that the other rank has gone to sleep. */
static void use_every_worker(void)
{
    weft_ep_t *lanes[WEFT_MAX_WORKERS];
    unsigned workers = (unsigned)weft_workers(w);
    unsigned before = counted;
    for (unsigned i = 0; i < workers; i++)
        lanes[i] = new_lane(ep, 0);
    for (unsigned i = 0; i < 3 * workers; i++) {
        usleep(i * 500);
        poke(lanes[i % workers], 1, ECHOED);
        OK(weft_flush(lanes[i % workers]));
        MUST(counted == before + i + 1);
    }
}

static void sleep_as_a_foreign_loop(void)
{
    int timeout_ms;
    if (weft_arm(w, &timeout_ms) == WEFT_OK && !counted)
        poll(&(struct pollfd){.fd = weft_fd(w), .events = POLLIN}, 1, timeout_ms);
    OK(weft_progress(w));
}

/* This thread takes a worker for its own, sleeps on it for a while, and then leaves Weft. */
static void *attend_and_leave(void *lane)
{
    poke(lane, me, ECHOED);
    OK(weft_flush(lane));
    weft_wait_word(w, segment + 1, 0, 3);
    while (weft_wait(w, 3) == WEFT_OK && counted < 2)
        continue;
    return NULL;
}

static void stay_inside(const char *how)
{
    if (is(how, "word")) {
        OK(weft_wait_word(w, segment, 0, WEFT_FOREVER));
    } else if (is(how, "thread")) {
        OK(weft_progress_thread_start(w));
        await_flag("done");
    } else if (is(how, "left")) {
        pthread_t leaver = spawn(attend_and_leave, new_lane(ep, 0));
        OK(weft_barrier(ep, NULL));
        join(leaver);
        return;
    }
    while (!counted && !is(how, "barrier")) {
        if (is(how, "foreign"))
            sleep_as_a_foreign_loop();
        else if (is(how, "flush"))
            OK(weft_flush(ep));
        else
            OK(is(how, "progress") ? weft_progress(w) : weft_wait(w, WEFT_FOREVER));
    }
    OK(weft_barrier(ep, NULL));
}

/* Rank 1 has one thread inside Weft, in the way that `how` names. */
void unattended(const char *how)
{
    if (me == 1) {
        stay_inside(how);
        return;
    }
    use_every_worker();
    OK(weft_put(ep, 1, 0, &(uint64_t){1}, sizeof(uint64_t), 0, NULL));
    poke(new_lane(ep, 0), 1, COUNTED);
    raise_flag("done");
    OK(weft_barrier(ep, NULL));
}

static void await_release(weft_msg_t *msg, void *user)
{
    (void)msg, (void)user;
    raise_flag("blocked");
    await_flag("done");
    counted = THREADS;
}

/* One of rank 1's two threads is held in a handler, and the other must serve all other workers. */
void behind_handler(const char *how)
{
    OK(weft_am_register(ep, OWN_HANDLER, await_release, NULL));
    if (me == 1) {
        /* The thread starts first, as the handler may already run in the first barrier. */
        pthread_t other = spawn(wait_for_all, NULL);
        OK(weft_barrier(ep, NULL));
        OK(weft_barrier(ep, NULL));
        join(other);
        return;
    }
    OK(weft_barrier(ep, NULL));
    weft_ep_t *lanes[THREADS] = {new_lane(ep, 0), new_lane(ep, 0), new_lane(ep, 0)};
    long held = strtol(how, NULL, 10);
    poke(lanes[held], 1, OWN_HANDLER);
    OK(weft_progress_thread_start(w));
    await_flag("blocked");
    for (int i = 0; i < 4 * THREADS; i++) {
        if (i % THREADS == held)
            continue;
        poke(lanes[i % THREADS], 1, ECHOED);
        OK(weft_flush(lanes[i % THREADS]));
    }
    raise_flag("done");
    OK(weft_barrier(ep, NULL));
}

static void *make_teams(void *parent)
{
    for (int round = 0; round < 15; round++) {
        weft_ep_t *team;
        uint64_t *words;
        OK(weft_ep_split(parent, round % 3 ? 0 : me % 2, round, &team));
        OK(weft_segment_alloc(team, sizeof *words, (void **)&words));
        const int *ranks;
        int count;
        OK(weft_ep_members(team, &ranks, &count));
        OK(weft_atomic(new_lane(team, WEFT_PRIVATE), ranks[0], 0, WEFT_ATOMIC_FETCH_ADD, 1, 0, NULL,
                       WEFT_IMPLICIT, NULL));
        OK(weft_quiesce(team, NULL));
        uint64_t sum;
        OK(weft_allreduce(team, words, &sum, 1, WEFT_NUMBER_UINT64, WEFT_REDUCE_SUM, NULL));
        MUST(sum == (uint64_t)count);
        OK(weft_ep_destroy(team));
    }
    return NULL;
}

void teams(const char *how)
{
    (void)how;
    weft_ep_t *parents[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        OK(weft_ep_create(w, &parents[i]));
    for (int i = 0; i < THREADS; i++)
        threads[i] = spawn(make_teams, parents[(i + me) % THREADS]);
    for (int i = 0; i < THREADS; i++)
        join(threads[i]);
}

static long times_slept(void)
{
    struct rusage usage;
    MUST(getrusage(RUSAGE_SELF, &usage) == 0);
    return usage.ru_nvcsw;
}

/* Threads that only napped would wake hundreds of times in each of these pauses. */
void idle(const char *how)
{
    (void)how;
    pthread_t threads[] = {spawn(wait_for_all, NULL), spawn(wait_for_all, NULL)};
    long before;
    do {
        before = times_slept();
        usleep(100000);
    } while (times_slept() - before > 5);
    counted = THREADS;
    weft_wake(w);
    for (int i = 0; i < COUNT(threads); i++)
        join(threads[i]);
}

/* Counts the process's other threads, and gives the processors of one. */
static int other_threads(cpu_set_t *cpus)
{
    int count = 0;
    DIR *tasks = opendir("/proc/self/task");
    MUST(tasks);
    for (const struct dirent *task; (task = readdir(tasks));) {
        pid_t id = (pid_t)strtol(task->d_name, NULL, 10);
        if (id && id != getpid() && sched_getaffinity(id, sizeof *cpus, cpus) == 0)
            count++;
    }
    closedir(tasks);
    return count;
}

void count_threads(const char *how)
{
    (void)how;
    cpu_set_t cpus;
    int before = other_threads(&cpus);
    weft_status_t status = weft_progress_thread_start(w);
    MUST(weft_progress_thread_start(w) == status);
    if (me == 0)
        printf("%d workers; %d threads, %s, %d threads\n", weft_workers(w), before,
               weft_status_name(status), other_threads(&cpus));
}

void place_thread(const char *how)
{
    (void)how;
    cpu_set_t own;
    cpu_set_t threads;
    MUST(sched_getaffinity(0, sizeof own, &own) == 0 && other_threads(&threads) == 1);
    CPU_AND(&threads, &threads, &own);
    puts(CPU_COUNT(&threads) ? "shared" : "apart");
}
