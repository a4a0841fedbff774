/* Finds status records among the descriptors in /proc, and reads them. No rank is disturbed. */
#include "tools/common/forever.h"
#include "tools/common/seen.h"
#include "tools/common/srun.h"
#include "tools/common/tool.h"
#include "util/record/timeline.h"

#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define LINK_TEXT "/memfd:" RECORD_MEMFD " (deleted)"
#define MAX_COPIES 16
#define MAX_DEPTH 1024
#define MAX_FAULTS 3

struct process {
    pid_t pid;
    pid_t parent;
    char state;
    char name[20];
};

struct fault {
    struct fault *next;
    struct process process;
    const char *text;
};

struct search {
    struct seen_rank *ranks;
    struct fault *faults;
};

static bool read_process(pid_t pid, struct process *process)
{
    char text[256];
    snprintf(text, sizeof text, "/proc/%d/stat", pid);
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t length = read(fd, text, sizeof text - 1);
    close(fd);
    text[MAX(length, 0)] = '\0';
    const char *name = strchr(text, '(');
    const char *end = strrchr(text, ')');
    if (!name || !end || end < name || strlen(end) < sizeof ") S ")
        return false;
    *process = (struct process){pid, (pid_t)strtol(end + 4, NULL, 10), end[2], ""};
    snprintf(process->name, sizeof process->name, "%.*s", (int)(end - name - 1), name + 1);
    label_clean(process->name, sizeof process->name);
    return true;
}

static bool descends_from(pid_t pid, pid_t ancestor)
{
    struct process process;
    for (int depth = 0; depth < MAX_DEPTH && pid != ancestor && read_process(pid, &process);
         depth++)
        pid = process.parent;
    return pid == ancestor;
}

static double seconds_since(uint64_t ns, uint64_t now_ns)
{
    uint64_t ms = ns < now_ns ? (now_ns - ns) / 1000000 : 0;
    return (double)ms / 1000;
}

/* Copies the head and the slots. A slot that never stays the same for two copies is left out. */
static bool copy_slots(int fd, struct record_file *file)
{
    static struct record_slot again[RECORD_WAITS];
    const size_t size = offsetof(struct record_file, teams);
    for (int copies = 1;; copies++) {
        if (pread(fd, file, size, 0) != (ssize_t)size ||
            pread(fd, again, sizeof again, offsetof(struct record_file, slots)) != sizeof again)
            return false;
        bool settled = true;
        for (size_t i = 0; i < RECORD_WAITS; i++) {
            if (memcmp(&file->slots[i].wait, &again[i].wait, sizeof again[i].wait) != 0 ||
                file->slots[i].state != again[i].state)
                file->slots[i].state = SLOT_CHANGING;
            settled &= file->slots[i].state != SLOT_CHANGING;
        }
        if (settled || copies == MAX_COPIES)
            return true;
    }
}

static bool is_sound(const struct record_file *file)
{
    const struct record_head *head = &file->head;
    int limit = head->size ? head->size : RECORD_MAX_RANKS;
    bool sound = head->size >= 0 && limit <= RECORD_MAX_RANKS && head->rank >= 0 &&
                 head->rank < limit && head->teams <= RECORD_TEAMS;
    for (size_t i = 0; i < MIN(head->losses, RECORD_LOSSES); i++)
        sound &= head->lost[i] >= 0 && head->lost[i] < limit;
    for (const struct record_slot *slot = file->slots; slot < file->slots + RECORD_WAITS; slot++)
        sound &= slot->state < SLOT_SHOWN ||
                 (slot->state == SLOT_SHOWN && slot->wait.cause < CAUSES &&
                  slot->wait.rank >= RECORD_NOBODY && slot->wait.rank < limit);
    return sound;
}

static int by_length(const void *a, const void *b)
{
    double first = ((const struct seen_wait *)a)->seconds;
    double second = ((const struct seen_wait *)b)->seconds;
    return (first < second) - (first > second);
}

static void take_waits(struct seen_rank *rank, struct record_file *file, uint64_t now_ns)
{
    struct seen_wait waits[RECORD_WAITS];
    for (struct record_slot *slot = file->slots; slot < file->slots + RECORD_WAITS; slot++) {
        if (slot->state != SLOT_SHOWN)
            continue;
        label_clean(slot->wait.call, sizeof slot->wait.call);
        waits[rank->wait_count++] = (struct seen_wait){
            .call = text_format("%s", slot->wait.call),
            .cause = (enum record_cause)slot->wait.cause,
            .team = slot->wait.team,
            .number = slot->wait.number,
            .detail = slot->wait.detail,
            .awaited = slot->wait.rank,
            .seconds = seconds_since(slot->wait.since_ns, now_ns),
        };
    }
    size_t size = rank->wait_count * sizeof *waits;
    rank->waits = memcpy(alloc_forever(size), waits, size);
    qsort(rank->waits, rank->wait_count, sizeof *waits, by_length);
}

static struct seen_rank *take_rank(struct record_file *file, const struct process *process)
{
    struct record_head *head = &file->head;
    uint64_t now_ns = record_clock_ns(CLOCK_MONOTONIC);
    struct seen_rank *rank = alloc_forever(sizeof *rank);
    label_clean(head->host, sizeof head->host);
    *rank = (struct seen_rank){
        .job = head->joined ? head->job : 0,
        .rank = head->rank,
        .size = head->size,
        .joined = head->joined,
        .one_host = head->one_host,
        .stopped = process->state == 'T' || process->state == 't',
        .pid = process->pid,
        .parent = process->parent,
        .host = text_format("%s", head->host),
        .program = text_format("%s", process->name),
        .age = seconds_since(head->started_ns, now_ns),
        .idle = seconds_since(head->active_ns, now_ns),
        .teams = alloc_forever(head->teams * sizeof *rank->teams),
        .lost_count = MIN(head->losses, RECORD_LOSSES),
    };
    rank->lost = alloc_forever(rank->lost_count * sizeof *rank->lost);
    memcpy(rank->lost, head->lost, rank->lost_count * sizeof *rank->lost);
    for (size_t i = 0; i < head->teams; i++)
        if (file->teams[i].size > 0)
            rank->teams[rank->team_count++] = file->teams[i];
    take_waits(rank, file, now_ns);
    return rank;
}

/* Gives no rank for a record that is still being made, and so has no label. */
static weft_status_t read_record(int fd, const struct process *process, struct seen_rank **rank)
{
    static struct record_file file;
    static const struct record_label none;
    char what[64];
    snprintf(what, sizeof what, "the status record of process %d", process->pid);
    file.head.label = none;
    file.head.joined = false;
    if (pread(fd, &file.head, sizeof file.head, 0) < 0 ||
        (memcmp(file.head.label.magic, none.magic, sizeof none.magic) == 0 && !file.head.joined))
        return WEFT_OK;
    weft_status_t status = label_check(&file.head.label, RECORD_MAGIC, what);
    if (status)
        return status;
    if (!copy_slots(fd, &file) || !is_sound(&file) ||
        pread(fd, file.teams, file.head.teams * sizeof *file.teams,
              offsetof(struct record_file, teams)) !=
            (ssize_t)(file.head.teams * sizeof *file.teams))
        return WEFT_FAIL(WEFT_ERR_MALFORMED, "%s is damaged", what);
    *rank = take_rank(&file, process);
    return WEFT_OK;
}

static void look_at_descriptor(struct search *search, pid_t pid, int folder, const char *name)
{
    char link[sizeof LINK_TEXT];
    struct process process;
    if (readlinkat(folder, name, link, sizeof link) != sizeof link - 1 ||
        memcmp(link, LINK_TEXT, sizeof link - 1) != 0 || !read_process(pid, &process))
        return;
    int fd = openat(folder, name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return;
    struct seen_rank *rank = NULL;
    if (read_record(fd, &process, &rank) != WEFT_OK) {
        struct fault *fault = alloc_forever(sizeof *fault);
        *fault = (struct fault){search->faults, process, text_format("%s", weft_last_error())};
        search->faults = fault;
    } else if (rank) {
        rank->next = search->ranks;
        search->ranks = rank;
    }
    close(fd);
}

/* Once a process's main thread has ended, only the others show its descriptors. */
static void name_descriptors(pid_t pid, char *path, size_t size)
{
    struct process process;
    glob_t threads = {0};
    snprintf(path, size, "/proc/%d/task/*/fd", pid);
    if (read_process(pid, &process) && process.state == 'Z')
        glob(path, GLOB_NOSORT, NULL, &threads);
    if (threads.gl_pathc > 1)
        snprintf(path, size, "%s", threads.gl_pathv[1]);
    else
        snprintf(path, size, "/proc/%d/fd", pid);
    globfree(&threads);
}

/* The kernel shows a process's descriptors only to its own user, and to root. */
static void look_at_process(struct search *search, pid_t pid)
{
    char path[64];
    name_descriptors(pid, path, sizeof path);
    struct stat owner;
    DIR *folder = stat(path, &owner) == 0 && owner.st_uid == geteuid() ? opendir(path) : NULL;
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        look_at_descriptor(search, pid, dirfd(folder), entry->d_name);
    closedir(folder);
}

/* A rank that waits in one of its process's contexts is not outside Weft in the others. */
static void share_waits(struct seen_rank *ranks)
{
    for (struct seen_rank *first = ranks, *end; first; first = end) {
        const struct seen_wait *wait = NULL;
        for (end = first; end && end->pid == first->pid; end = end->next)
            wait = end->wait_count ? end->waits : wait;
        for (struct seen_rank *rank = first; wait && rank != end; rank = rank->next) {
            if (rank->wait_count)
                continue;
            rank->waits = alloc_forever(sizeof *rank->waits);
            rank->waits[rank->wait_count++] = (struct seen_wait){.call = wait->call,
                                                                 .cause = CAUSE_CONTEXT,
                                                                 .team.leader = RECORD_NOBODY,
                                                                 .awaited = RECORD_NOBODY,
                                                                 .seconds = wait->seconds};
        }
    }
}

/* Ranks have no job's id until they have met, so until then their host's parent stands for it. */
static bool belongs(const struct seen_rank *rank, const struct seen_rank *other)
{
    return rank->joined == other->joined && rank->job == other->job && rank->size == other->size &&
           (rank->joined || rank->parent == other->parent);
}

struct seen_job *gather_jobs(struct seen_rank *ranks)
{
    struct seen_job *jobs = NULL;
    for (struct seen_rank *rank; (rank = ranks);) {
        ranks = rank->next;
        struct seen_job *job = jobs;
        while (job && !belongs(rank, job->members))
            job = job->next;
        if (!job) {
            job = alloc_forever(sizeof *job);
            job->next = jobs;
            jobs = job;
        }
        rank->next = job->members;
        job->members = rank;
        job->size = MAX(job->size, MAX(rank->size, rank->rank + 1));
        job->joined = rank->joined;
        job->is_whole = rank->one_host;
    }
    for (struct seen_job *job = jobs; job; job = job->next) {
        job->ranks = alloc_forever((size_t)job->size * sizeof *job->ranks);
        for (struct seen_rank *rank = job->members; rank; rank = rank->next)
            job->ranks[rank->rank] = rank;
    }
    return jobs;
}

static bool has_process(const struct seen_job *job, pid_t pid, bool or_descendant)
{
    for (const struct seen_rank *rank = job->members; rank; rank = rank->next)
        if (rank->pid == pid || (or_descendant && descends_from(rank->parent, pid)))
            return true;
    return false;
}

static bool is_of_srun(const struct seen_job *job, pid_t pid)
{
    struct process process;
    return read_process(pid, &process) && strcmp(process.name, "srun") == 0 &&
           srun_has_started(pid, job->members->pid);
}

static struct seen_job *choose_jobs(struct seen_job *jobs, pid_t pid)
{
    bool is_rank = false;
    for (const struct seen_job *job = jobs; job; job = job->next)
        is_rank |= has_process(job, pid, false);
    for (struct seen_job **link = &jobs; *link;) {
        if (has_process(*link, pid, !is_rank) || is_of_srun(*link, pid))
            link = &(*link)->next;
        else
            *link = (*link)->next;
    }
    return jobs;
}

/* A record that cannot be read names no job, so its process's family decides. */
static bool concerns(const struct fault *fault, const struct seen_job *jobs, pid_t pid)
{
    for (const struct seen_job *job = jobs; job; job = job->next)
        if (job->members->parent == fault->process.parent)
            return true;
    return !pid || descends_from(fault->process.pid, pid);
}

struct sight look_at_jobs(pid_t pid)
{
    struct search search = {0};
    DIR *processes = opendir("/proc");
    if (!processes)
        return (struct sight){NULL, "cannot list the processes in /proc\n"};
    for (const struct dirent *entry; (entry = readdir(processes));)
        if (*entry->d_name >= '1' && *entry->d_name <= '9')
            look_at_process(&search, (pid_t)strtol(entry->d_name, NULL, 10));
    closedir(processes);
    share_waits(search.ranks);

    struct sight sight = {gather_jobs(search.ranks), ""};
    if (pid)
        sight.jobs = choose_jobs(sight.jobs, pid);
    int faults = 0;
    for (const struct fault *fault = search.faults; fault; fault = fault->next)
        if (concerns(fault, sight.jobs, pid) && faults++ < MAX_FAULTS)
            sight.faults = text_format("%s%s\n", sight.faults, fault->text);
    if (faults > MAX_FAULTS)
        sight.faults =
            text_format("%snor can %d more records be read\n", sight.faults, faults - MAX_FAULTS);
    return sight;
}
