/* Whole programs that are right, and start or end in some special way. */
#include "program.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

static long word;

static void begin(void)
{
    shmem_init();
    learn_numbers();
}

static bool is_initialized(void)
{
    int initialized;
    shmem_query_initialized(&initialized);
    return initialized;
}

static void init_repeatedly(void)
{
    for (long round = 1; round <= 3; round++) {
        MUST(!is_initialized());
        begin();
        long *block = shmem_calloc(1, sizeof *block);
        shmem_init();
        shmem_p(&word, round, right);
        shmem_finalize(); /* which is only a barrier */
        MUST(is_initialized() && word == round && shmem_atomic_fetch_inc(block, right) == 0);
        shmem_finalize();
    }
    MUST(!is_initialized() && shmem_my_pe() == me && word == 3);
    puts("passed");
}

static void *late_block;

/*
 * It runs after the library's own exit handler. The forked child ends here, as a sanitizer's search
 * for leaks could wait there for a lock that the parent's progress thread held.
 */
static void clean_up_late(void)
{
    if (!late_block)
        _exit(0);
    shmem_free(late_block);
    shmem_barrier_all();
    MUST(shmem_team_sync(SHMEM_TEAM_WORLD) == 0);
    static long sync_array[SHMEM_SYNC_SIZE];
    shmem_barrier(0, 0, pes, sync_array);
    shmem_sync(0, 0, pes, sync_array);
    shmem_finalize();
    MUST(word == 1);
    puts("passed");
}

static void never_finalize(void)
{
    atexit(clean_up_late);
    start_pes(0);
    start_pes(0);
    learn_numbers();
    MUST(_my_pe() == me && _num_pes() == pes);
    pid_t child = fork();
    if (child == 0)
        exit(0);
    int status;
    MUST(waitpid(child, &status, 0) == child && status == 0);
    late_block = shmalloc(8);
    shmem_p(&word, 1, right);
}

static void report_threads(void)
{
    begin();
    printf("threads %d, static data %s\n", count_threads(),
           shmem_ptr(&word, right) ? "mapped" : "unmapped");
    shmem_finalize();
}

static atomic_bool stop;
static volatile long steps;

static void *step(void *unused)
{
    for (long own = 0; !stop; steps++)
        MUST(steps == own++);
    return unused;
}

/* No write of the thread may be lost, whether it starts before the job or during it. */
static void step_throughout(bool early)
{
    pthread_t id;
    if (!early)
        begin();
    MUST(pthread_create(&id, NULL, step, NULL) == 0);
    if (early) {
        begin();
        MUST(!shmem_ptr(&word, right));
        check_transfers();
        check_progress();
    }
    shmem_finalize();
    stop = true;
    MUST(pthread_join(id, NULL) == 0);
    puts("passed");
}

/* Threads may use a set with each pSync at once, so each is a team, and there are too many. */
static void use_many_sets(void)
{
    static long syncs[1100][SHMEM_BARRIER_SYNC_SIZE];
    MUST(shmem_init_thread(SHMEM_THREAD_MULTIPLE, &(int){0}) == 0);
    for (size_t i = 0; i < sizeof syncs / sizeof *syncs; i++)
        shmem_barrier(0, 0, shmem_n_pes(), syncs[i]);

    shmem_team_t team;
    while (shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 1, NULL, 0, &team) == 0)
        continue;
    MUST(team == SHMEM_TEAM_INVALID);
    shmem_finalize();
    puts("passed");
}

/* PE 1 asks for more than its limit on addresses allows. */
static void run_short(void)
{
    begin();
    MUST(!shmem_malloc((size_t)1 << 30));
    long *block = shmem_calloc(20, (size_t)1 << 20);
    MUST(block && shmem_g(block, right) == 0);
    shmem_finalize();
    puts("passed");
}

static void print_status(int status, void *user)
{
    (void)user;
    printf("(status %d)", status);
}

/* PE 0 ends in the named way, PE 1 waits in a barrier, and the others compute. */
static bool end_early(const char *how)
{
    bool exits = strcmp(how, "exit") == 0;
    bool dies = strcmp(how, "die") == 0;
    bool errs = strcmp(how, "err") == 0;
    if (!exits && !dies && !errs && strcmp(how, "global-exit") != 0)
        return false;
    const char *code = getenv("CODE");
    puts("before");
    begin();
    puts("printed");
    MUST(on_exit(print_status, NULL) == 0);
    shmem_barrier_all();
    if (me == 0 && dies)
        raise(SIGKILL);
    if (me == 0 && errs)
        shmem_p(&word, 1, pes);
    if (me == 0)
        (exits ? exit : shmem_global_exit)(code ? (int)strtol(code, NULL, 10) : 0);
    if (me == 1)
        shmem_barrier_all();
    for (;;)
        pause();
}

static pthread_t main_thread;

/* It blocks every signal, as the library's threads do, and is still at work long after main. */
static void *outlive_main(void *initializes)
{
    sigset_t every;
    sigfillset(&every);
    pthread_sigmask(SIG_SETMASK, &every, NULL);
    MUST(pthread_join(main_thread, NULL) == 0);
    if (initializes)
        begin();
    usleep(100000);
    check_transfers();
    puts("passed");
    return NULL;
}

static _Noreturn void end_main_first(bool thread_initializes)
{
    if (!thread_initializes)
        begin();
    main_thread = pthread_self();
    pthread_t id;
    MUST(pthread_create(&id, NULL, outlive_main, thread_initializes ? &main_thread : NULL) == 0);
    pthread_exit(NULL);
}

bool run_life(const char *name)
{
    if (strcmp(name, "repeat") == 0)
        init_repeatedly();
    else if (strcmp(name, "no-finalize") == 0)
        never_finalize();
    else if (strcmp(name, "threads") == 0)
        report_threads();
    else if (strcmp(name, "early-thread") == 0 || strcmp(name, "late-thread") == 0)
        step_throughout(name[0] == 'e');
    else if (strcmp(name, "init-and-end-main") == 0 || strcmp(name, "end-main-and-init") == 0)
        end_main_first(name[0] == 'e');
    else if (strcmp(name, "many-sets") == 0)
        use_many_sets();
    else if (strcmp(name, "short") == 0)
        run_short();
    else
        return end_early(name);
    return true;
}
