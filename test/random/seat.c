#include "test/random/seat.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define VARIANTS 251

weft_t *w;
int me;
struct table *table;

static atomic_bool lost[MAX_RANKS];
static uint8_t pattern[LARGEST + VARIANTS];

static void on_lost(weft_t *context, int rank, const char *reason, void *user)
{
    (void)context, (void)user;
    MUST(*reason && !atomic_exchange(&lost[rank], true));
    if (!is_gone(rank))
        fprintf(stderr, "rank %d has lost rank %d: %s\n", me, rank, reason);
    MUST(is_gone(rank));
}

void seat_take(uint64_t flags, uint64_t workers)
{
    struct dice dice = {0};
    for (size_t i = 0; i < sizeof pattern; i++)
        pattern[i] = (uint8_t)roll(&dice);
    int fd = open(TABLE_FILE, O_RDWR);
    table = mmap(NULL, sizeof *table, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    MUST(table != MAP_FAILED && close(fd) == 0);

    w = join_job_with(flags, workers);
    me = weft_rank(w);
    MUST(weft_size(w) <= MAX_RANKS);
    table->seats[me].pid = getpid();
    table->size = weft_size(w);
    OK(weft_on_peer_lost(w, on_lost, NULL));
}

static bool all_have_begun(void)
{
    for (int rank = 0; rank < table->size; rank++)
        if (table->seats[rank].state == STARTING)
            return false;
    return true;
}

void seat_begin(int length)
{
    table->length = length;
    table->seats[me].state = PLAYING;
}

void seat_leave(void)
{
    while (
        !atomic_compare_exchange_strong(&table->seats[me].state, &(enum state){PLAYING}, FINISHED))
        usleep(1000);
}

void seat_tick(int weight)
{
    atomic_fetch_add_explicit(&table->calls, 1, memory_order_relaxed);
    int now = atomic_fetch_add_explicit(&table->clock, weight, memory_order_relaxed) + weight;
    int due = table->due;
    if (due && now >= due && atomic_compare_exchange_strong(&table->due, &due, 0)) {
        table->victim = me;
        sem_post(&table->alarm);
    }
}

void seat_drop(int rank)
{
    if (rank == me || is_gone(rank) || !all_have_begun() || atomic_fetch_sub(&table->drops, 1) <= 0)
        return;
    table->seats[rank].dropped = true;
    OK(weft_peer_drop(w, rank));
}

bool is_gone(int rank)
{
    const struct seat *seat = &table->seats[rank];
    return seat->state == KILLED || seat->dropped || table->seats[me].dropped;
}

bool any_is_gone(const int *ranks, int count)
{
    for (int i = 0; i < count; i++)
        if (is_gone(ranks[i]))
            return true;
    return false;
}

bool is_lost(int rank)
{
    return lost[rank];
}

const uint8_t *data_of(uint32_t number)
{
    return pattern + number % VARIANTS;
}
