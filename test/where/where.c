/* weft-info --where and --jobs, weft-run's summary at a timeout, and the notice of a stall. */
#include "test/support/support.h"
#include "util/record/layout.h"

#include <fcntl.h>
#include <jansson.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define STUCK "$BUILD/test/where/stuck"

static pid_t launcher;

/* The job writes to "log", and its exit status goes to "status". */
static void start_program(const char *variables, const char *options, const char *program,
                          const char *scene)
{
    output_of("(%s weft-run %s %s %s & echo $! >new; mv new pid; wait $!; echo $? >new; "
              "mv new status) >log 2>&1 & until test -e pid; do sleep 0.01; done",
              variables, options, program, scene);
    launcher = (pid_t)strtol(output_of("cat pid"), NULL, 10);
}

static void start(const char *variables, const char *options, const char *scene)
{
    start_program(variables, options, STUCK, scene);
}

static const char *await_end(void)
{
    return output_of("until test -e status; do sleep 0.02; done; cat status");
}

static void stop(void)
{
    kill(launcher, SIGTERM);
    await_end();
}

/* Repeats a command until its output has all the parts, which are ended by NULL. */
static const char *await_output(const char *command, const char *const *parts)
{
    for (int tries = 0;; tries++) {
        usleep(100000);
        const struct result result = run("%s", command);
        const char *const *part = parts;
        while (*part && strstr(result.out, *part))
            part++;
        if (!*part)
            return result.out;
        ck_assert_msg(tries < 300, "\"%s\" never came:\n%s%s%s", *part, result.out, result.err,
                      output_of("cat log"));
    }
}

#define AWAIT(command, ...) await_output(command, (const char *const[]){__VA_ARGS__, NULL})
#define WHERE "weft-info --where $(cat pid)"

static int count_lines(const char *text)
{
    int count = 0;
    for (; *text; text++)
        count += *text == '\n';
    return count;
}

static json_t *parse(const char *text)
{
    json_error_t error;
    json_t *root = json_loads(text, 0, &error);
    ck_assert_msg(root, "%s: %s", error.text, text);
    return root;
}

static pid_t pid_of(size_t rank)
{
    json_t *root = parse(output_of(WHERE " --json"));
    json_t *entry = json_array_get(json_object_get(root, "ranks"), rank);
    pid_t pid = (pid_t)json_integer_value(json_object_get(entry, "pid"));
    json_decref(root);
    ck_assert_int_gt(pid, 0);
    return pid;
}

static const struct {
    const char *variables;
    const char *options;
    const char *scene;
    const char *parts[6];
} cases[] = {
    {"",
     "-n 12",
     "late 7",
     {"11 ranks (0-6,8-11)  in weft_barrier no. 6 on endpoint 1 for ", "; waiting for rank 7\n",
      " 1 rank  (7)         outside Weft for ",
      "; its last collective was no. 5  <- the others wait for it\nSuspect: rank 7, process "}},
    {"",
     "-n 4 --mca conduit tcp",
     "upper 2",
     {"2 ranks (0-1)  in weft_barrier no. 6", "waiting for ranks 2-3\n", "Suspects: ranks 2-3\n"}},
    {"",
     "-n 3",
     "skip 0",
     {"(1-2)  in weft_barrier no. 6", "(0)    in weft_wait for ",
      "waiting for any message; its last collective was no. 5", "Suspect: rank 0,"}},
    {"", "-n 3", "finalize 1", {"(0,2)  in weft_finalize for ", "Suspect: rank 1,"}},
    {"", "-n 3", "init 1", {"(0,2)  in weft_init for ", "(1)    not in weft_init"}},
    {"", "-n 3", "agree 2", {"(0-1)  in weft_ep_agree on endpoint 2", "Suspect: rank 2,"}},
    {"", "-n 2", "named 1", {"(0)  in layer_outer no. 6 on endpoint 1"}},
    {"",
     "-n 4",
     "team 3",
     {"(0,2)  in weft_barrier no. ", "waiting for ranks 1,3\n",
      "(1)    in weft_barrier no. 1 on endpoint 2", "Suspect: rank 3,"}},
    {"",
     "-n 3",
     "credits 0",
     {"(1-2)  in weft_am_request on endpoint 1", "for credits from rank 0\n", "Suspect: rank 0,"}},
    {"", "-n 2", "flush 0", {"(1)  in weft_flush on endpoint 1", "requests to run on rank 0\n"}},
    {"",
     "-n 2",
     "disabled 1",
     {"in weft_am_request on endpoint 2", "disabled endpoint of rank 1\n", "Suspect: rank 1,"}},
    {"", "-n 2 --mca conduit tcp", "get 1", {"(0)  in weft_get on", "a transfer with rank 1\n"}},
    {"",
     "-n 3",
     "word 2",
     {"(0-1)  in weft_wait_word for ", "a word of its memory", "Suspect: rank 2,"}},
    {"",
     "-n 4",
     "cycle 3",
     {"(0-2)  in weft_rml_recv_wait for ", "a control message with tag 77 from ranks 0-2\n",
      "(3)    in weft_barrier", "A cycle of waits: rank 0 -> 1 -> 2 -> 0\nSuspects: ranks 0-2\n"}},
    {"THREAD=1",
     "-n 3",
     "threads 1",
     {"(0,2)  in weft_barrier no. 6", "(0,2)  in weft_wait_word", "(1)    outside Weft",
      "Suspect: rank 1,"}},
    {"",
     "-n 2",
     "lanes 1",
     {"(0)  in second_lane on endpoint 1", "(0)  in weft_am_request on endpoint 1",
      "for credits from rank 1\n", "Suspect: rank 1,"}},
    {"", "-n 2", "contexts 1", {"Job ", "waiting in another context\n", "waiting for rank 1\n"}},
    {"", "-n 3 --keep-going", "die 1", {"(0,2)  outside Weft", "(1)    lost\n"}},
};

START_TEST(it_says_what_each_rank_waits_for)
{
    start(cases[_i].variables, cases[_i].options, cases[_i].scene);
    ck_assert_int_le(count_lines(await_output(WHERE, cases[_i].parts)), 9);
    stop();
}
END_TEST

START_TEST(it_gives_the_openshmem_call)
{
    start_program("", _i == 1 ? "-n 3 --mca conduit tcp" : "-n 3", STUCK "_shmem",
                  _i == 2 ? "thread" : "");
    AWAIT(WHERE, "(1-2)  in shmem_barrier_all no. ", "(0)    in shmem_long_wait_until for ",
          "Suspect: rank 0,");
    stop();
}
END_TEST

START_TEST(it_gives_json_and_takes_a_rank_or_a_launcher)
{
    start("", "-n 3", "late 1");
    AWAIT(WHERE, "(0,2)  in weft_barrier no. 6", "outside Weft");
    const char *text = output_of("weft-info --where --json %d", pid_of(2));
    json_t *root = parse(text);
    const char *host;
    const char *call;
    int rank;
    int awaited;
    int suspect;
    double seconds;
    ck_assert_msg(json_unpack(root, "{s:[{s:s, s:[i!]}, {s:i, s:s, s:n, s:F, s:[!]}, {}!], s:[i!]}",
                              "ranks", "call", &call, "waits_for", &awaited, "rank", &rank, "host",
                              &host, "call", "seconds", &seconds, "waits_for", "suspects",
                              &suspect) == 0,
                  "%s", text);
    ck_assert_str_eq(call, "weft_barrier");
    ck_assert(rank == 1 && awaited == 1 && suspect == 1);
    json_decref(root);

    assert_has(run("weft-info --jobs | grep -w %d", pid_of(0)).out, "stuck            0-2\n");
    assert_has(run("weft-info --jobs --json").out, "\"program\": \"stuck\"");
    struct result result = run("sleep 60 & weft-info --where $!; status=$?; kill $!; exit $status");
    assert_status(result, 1);
    assert_has(result.err, "is no rank of a job of yours");
    assert_status(run("weft-info --where rank"), 2);
    assert_status(run("weft-info --where 1 2"), 2);

    write_file("go", "");
    ck_assert_str_eq(await_end(), "0\n");
    ck_assert_str_eq(output_of("cat log; ls -A"), "go\nlog\npid\nstatus\n");
}
END_TEST

START_TEST(it_reads_stopped_ranks)
{
    start("", "-n 3", "late 1");
    AWAIT(WHERE, "(0,2)  in weft_barrier no. 6", "outside Weft");
    const pid_t pids[] = {pid_of(0), pid_of(1), pid_of(2)};
    for (size_t i = 0; i < COUNT(pids); i++)
        kill(pids[i], SIGSTOP);
    AWAIT(WHERE, "(0,2)  stopped in weft_barrier no. 6", "stopped outside", "Suspect: rank 1,");
    stop();
}
END_TEST

/* Once rank 1 has come, the others wait for rank 0, in this barrier or in finalize. */
START_TEST(it_suspects_a_rank_that_alone_is_stopped)
{
    start("", "-n 3", "late 1");
    AWAIT(WHERE, "(0,2)  in weft_barrier no. 6", "outside Weft");
    kill(pid_of(0), SIGSTOP);
    AWAIT(WHERE, "stopped in weft_barrier no. 6");
    write_file("go", "");
    AWAIT(WHERE, "Suspect: rank 0,");
    stop();
}
END_TEST

static const char *record_of(pid_t pid)
{
    return output_of("find /proc/%d/fd -lname '/memfd:weft-status*' -printf %%p", pid);
}

START_TEST(it_reports_a_record_that_it_cannot_read)
{
    start("", "-n 2", "late 1");
    AWAIT(WHERE, "(0)  in weft_barrier no. 6", "outside Weft");
    int fd = open(record_of(pid_of(1)), O_RDWR);
    static struct record_file sound;
    const size_t size = offsetof(struct record_file, teams[4]);
    ck_assert_int_eq(pread(fd, &sound, size, 0), (ssize_t)size);
    static const struct {
        size_t offset;
        const char *message;
    } faults[] = {
        {offsetof(struct record_file, head.label.magic), "is damaged"},
        {offsetof(struct record_file, head.label.layout), "is from another release"},
        {offsetof(struct record_file, head.rank), "is damaged"},
        {offsetof(struct record_file, head.size), "is damaged"},
        {offsetof(struct record_file, head.teams), "is damaged"},
        {offsetof(struct record_file, slots[3].state), "is damaged"},
    };
    for (size_t i = 0; i < COUNT(faults); i++) {
        ck_assert_int_eq(pwrite(fd, "\x7F\x7F\x7F\x7F", 4, (off_t)faults[i].offset), 4);
        const struct result result = run(WHERE);
        assert_status(result, 1);
        assert_has(result.err, faults[i].message);
        assert_has(result.out, "in weft_barrier no. 6");
        ck_assert_int_eq(pwrite(fd, &sound, size, 0), (ssize_t)size);
    }

    /* A slot that passes the checks may still hold any text, and any team. */
    struct record_slot slot = {.state = SLOT_SHOWN};
    memset(&slot.wait, 0xFF, sizeof slot.wait);
    slot.wait.cause = CAUSE_COLLECTIVE;
    ck_assert_int_eq(pwrite(fd, &slot, sizeof slot, offsetof(struct record_file, slots[3])),
                     sizeof slot);
    assert_has(output_of(WHERE " --json | weft-info --where -"), "in ????");
    close(fd);
    stop();
}
END_TEST

START_TEST(it_shows_nothing_to_another_user)
{
    start("", "-n 2", "late 1");
    AWAIT(WHERE, "(0)  in weft_barrier no. 6", "outside Weft");
    const char *record = record_of(pid_of(0));
    ck_assert_str_eq(output_of("stat -L -c %%a %s", record), "600\n");
    const char *other = "setpriv --reuid 65534 --regid 65534 --clear-groups";
    if (run("%s weft-info --version", other).status == 0) {
        assert_has(run("%s cat %s", other, record).err, "Permission denied");
        assert_lacks(run("%s weft-info --jobs", other).out, "stuck");
        const struct result result = run("%s weft-info --where %d", other, launcher);
        assert_status(result, 1);
        ck_assert_str_eq(result.out, "");
    }
    stop();
}
END_TEST

/* Each rank of a large job is in a call of its own, and waits for the next. */
START_TEST(it_stays_short_for_a_large_job)
{
    FILE *file = fopen("large", "w");
    for (int rank = 0; rank < 2000; rank++)
        fprintf(file,
                "h%d: {\"job\":1,\"size\":2000,\"ranks\":[{\"rank\":%d,\"pid\":9,\"host\":\"h\",\n"
                "h%d: \"seconds\":9,\"stopped\":false,\"lost\":[],\"teams\":[],\"waits\":[{"
                "\"call\":\"c%d\",\"seconds\":9,\"cause\":\"credits\",\"team\":null,\"number\":0,"
                "\"detail\":0,\"awaited\":%d}]}]}\n",
                rank % 7, rank, rank % 7, rank, (rank + 1) % 2000);
    ck_assert_int_eq(fclose(file), 0);
    const char *text = output_of("weft-info --where - <large");
    ck_assert_int_eq(count_lines(text), 13);
    assert_has(text, "and 1990 smaller groups");
    assert_has(text, " -> 7 -> 1992 more -> 0\nSuspects: ranks 0-1999\n");

    static const char *const edits[] = {
        "s/\"rank\":5,/\"rank\":2000,/", "s/:7}/:2000}/",      "s/]}$//",
        "s/\"size\":2000/\"size\":-1/",  "s/\"waits\"/\"w\"/", "d"};
    for (size_t i = 0; i < COUNT(edits); i++) {
        const struct result result =
            run("head -n 20 large | sed '%s' | weft-info --where -", edits[i]);
        assert_status(result, 1);
        assert_has(result.err, "weft-info: the input ");
    }
}
END_TEST

/* On a busy machine the ranks may not have reached their barrier in time, so it tries again. */
START_TEST(a_timeout_gives_the_summary)
{
    for (int seconds = 1;; seconds *= 4) {
        const struct result result = run("weft-run -n 3 --timeout %d " STUCK " late 0", seconds);
        assert_status(result, 1);
        if (seconds < 16 && !(strstr(result.err, "(1-2)  in weft_barrier no. 6") &&
                              strstr(result.err, "outside Weft")))
            continue;
        assert_has(result.err, " s\nweft-run: 2 ranks (1-2)  in weft_barrier no. 6 on endpoint 1");
        assert_has(result.err, "\nweft-run: Suspect: rank 0, process ");
        return;
    }
}
END_TEST

static const struct {
    const char *options;
    const char *scene;
    const char *call;
    const char *absent;
} stalls[] = {
    {"-n 5", "late 0", "1 s in weft_barrier no. 6 on endpoint 1", "rank 0 has"},
    {"-n 6 --mca conduit tcp", "upper 2", "no. 6 on endpoint 1", "ranks 2-5 have"},
    {"-n 3", "skip 1", "in weft_barrier no. 6 on endpoint 1", "rank 1 has"},
    {"-n 4", "root 3", "in weft_broadcast no. 6 on endpoint 1", "rank 3 has"},
    {"-n 3", "finalize 2", "in weft_finalize", "rank 2 has"},
    {"-n 3", "agree 0", "in weft_ep_agree on endpoint 2", "rank 0 has"},
    {"-n 70", "late 33", "no. 6 on endpoint 1", "rank 33 has"},
    {"-n 70", "apart 11", "no. 6 on endpoint 1", "ranks 2-10,13-69 have"},
};

/* On a busy machine, the job's other collectives may give notices of their own. */
START_TEST(a_stall_gives_one_notice_and_ends_nothing)
{
    start("WEFT_MCA_conduit_stall_time=1s", stalls[_i].options, stalls[_i].scene);
    char notice[128];
    snprintf(notice, sizeof notice, "%s, and %s not come", stalls[_i].call, stalls[_i].absent);
    AWAIT("cat log", notice);
    if (strncmp(stalls[_i].scene, "skip", 4) == 0) {
        sleep(2); /* time for a second notice, if there were to be one */
        stop();
    } else {
        write_file("go", "");
        ck_assert_str_eq(await_end(), "0\n");
    }
    ck_assert_str_eq(output_of("grep -c '%s, and' log", stalls[_i].call), "1\n");
}
END_TEST

Suite *test_suite(void)
{
    const char *all = getenv("TEST_ALL");
    Suite *suite = suite_create("where");
    TCase *where = test_case(suite, "where");
    tcase_add_loop_test(where, it_says_what_each_rank_waits_for, 0, COUNT(cases));
    tcase_add_loop_test(test_case(suite, "shmem"), it_gives_the_openshmem_call, 0, 3);
    TCase *records = test_case(suite, "records");
    tcase_add_test(records, it_gives_json_and_takes_a_rank_or_a_launcher);
    tcase_add_test(records, it_reads_stopped_ranks);
    tcase_add_test(records, it_suspects_a_rank_that_alone_is_stopped);
    tcase_add_test(records, it_reports_a_record_that_it_cannot_read);
    tcase_add_test(records, it_shows_nothing_to_another_user);
    tcase_add_test(records, it_stays_short_for_a_large_job);
    tcase_add_test(records, a_timeout_gives_the_summary);
    TCase *notices = test_case(suite, "notices");
    tcase_add_loop_test(notices, a_stall_gives_one_notice_and_ends_nothing, 0,
                        all && strcmp(all, "1") == 0 ? COUNT(stalls) : 1);
    return suite;
}
