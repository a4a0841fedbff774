#include "framework/coll/crew.h"

#include "framework/coll/components.h"
#include "framework/coll/track.h"

#include <stdlib.h>

/* A call of this size gains more from a board than it costs to make one. */
#define BOARD_WORTHY_SIZE ((size_t)256 << 10)

static const struct planners no_planners;

struct census_entry {
    uint64_t island;
    uint64_t settings;
};

struct ballot {
    struct {
        bool made;
        uint8_t key[WEFT_CONDUIT_MAX_KEY];
    } offer;
    bool votes[];
};

struct setup {
    struct coll_plan plan;
    struct census_entry *census;

    weft_coll_group_t island;
    const weft_component_t *board_owner;
    weft_coll_board_t wanted;
    struct board *board;
    struct ballot *ballot; /* NULL until a board is due, as many teams never get that far */
};

static weft_t *context_of(const struct crew *crew)
{
    return endpoint_job(crew->team->ep)->w;
}

static void settle(struct crew *crew)
{
    struct setup *setup = crew->setup;
    crew->phase = CREW_SETTLED;
    crew->setup = NULL;
    if (!setup)
        return;
    plan_fini(&setup->plan);
    board_destroy(setup->board);
    free(setup->census);
    free((int *)setup->island.members);
    free(setup->ballot);
    free(setup);
}

static void destroy(struct crew *crew)
{
    settle(crew);
    board_destroy(crew->board);
    cache_fini(&crew->cache);
    free((int *)crew->cache.group.islands);
    free(crew);
}

static bool has_unread(const struct crew *crew, int member, uint64_t sequence)
{
    const struct edge *edge = crew->board ? crew->board->by_member[member] : NULL;
    const struct note *note = edge && edge->in ? track_front(edge) : NULL;
    return note && atomic_load_explicit(&note->serial, memory_order_acquire) == edge->taken + 1 &&
           note->sequence == (uint16_t)sequence;
}

weft_status_t crew_create(struct team *team)
{
    const struct members *members = &team->members;
    struct crew *crew = calloc(1, sizeof *crew + (size_t)members->count * sizeof *crew->leeways);
    if (!crew || !(crew->setup = calloc(1, sizeof *crew->setup))) {
        free(crew);
        return WEFT_FAIL_MEMORY("a collective");
    }
    crew->team = team;
    crew->cache.group =
        (weft_coll_group_t){members->count, members->self, NULL, members->count, NULL};
    team->crew = crew;
    team->destroy_crew = destroy;
    team->crew_has_unread = has_unread;
    return WEFT_OK;
}

/*
 * Plans a broadcast of `data` from the group's first member, or an allgather in place, and enters
 * the phase that runs it.
 */
static weft_status_t plan_exchange(struct crew *crew, enum crew_phase phase, struct run *run,
                                   weft_coll_kind_t kind, weft_coll_group_t group, void *data,
                                   size_t size)
{
    struct setup *setup = crew->setup;
    const size_t blocks = kind == WEFT_COLL_ALLGATHER ? (size_t)group.count : 1;
    weft_plan_t asked = {.group = group, .kind = kind, .size = size, .whole = size, .element = 1};
    asked.dst = SPOT_OF(BUFFER_DST);
    asked.src = asked.dst + (size_t)group.self % blocks * size;
    run->buffers[BUFFER_SRC] = run->buffers[BUFFER_DST] = data;
    plan_fini(&setup->plan);
    weft_status_t status = plan_make(&no_planners, &asked, size, blocks * size, &setup->plan);
    if (!status)
        status = cache_reserve(&crew->cache, &setup->plan);
    if (!status)
        crew->phase = phase;
    return status;
}

static weft_status_t begin_census(struct crew *crew, struct run *run)
{
    struct setup *setup = crew->setup;
    const weft_coll_group_t *team = &crew->cache.group;
    if (!setup->census)
        setup->census = calloc((size_t)team->count, sizeof *setup->census);
    if (!setup->census)
        return WEFT_FAIL_MEMORY("a collective");
    setup->census[team->self] = (struct census_entry){island_id(crew->team->teams->worker),
                                                      context_of(crew)->coll->settings};
    return plan_exchange(crew, CREW_IN_CENSUS, run, WEFT_COLL_ALLGATHER, *team, setup->census,
                         sizeof *setup->census);
}

/* Members that planned differently would wait for each other, so they all do without components. */
static bool settings_agree(const struct crew *crew)
{
    const struct census_entry *census = crew->setup->census;
    const struct members *members = &crew->team->members;
    weft_t *w = context_of(crew);
    for (int member = 1; member < members->count; member++) {
        if (census[member].settings == census[0].settings)
            continue;
        if (members->self == 0 && !w->coll->warned)
            context_warn(w, WEFT_ERR_SETTING,
                         "ranks %d and %d have different coll components or settings, so their "
                         "teams use none, and have slower collectives",
                         members_rank(members, 0), members_rank(members, member));
        w->coll->warned |= members->self == 0;
        return false;
    }
    return true;
}

/* Numbers the islands by first appearance, and returns how many there are. */
static int number_islands(const struct census_entry *census, int count, int *islands, int *firsts)
{
    int found = 0;
    for (int member = 0; member < count; member++) {
        int island = census[member].island ? found - 1 : -1;
        while (island >= 0 && census[firsts[island]].island != census[member].island)
            island--;
        if (island < 0)
            firsts[island = found++] = member;
        islands[member] = island;
    }
    return found;
}

static weft_status_t find_islands(struct crew *crew)
{
    weft_coll_group_t *team = &crew->cache.group;
    int *islands = calloc((size_t)team->count, sizeof *islands);
    int *members = calloc((size_t)team->count, sizeof *members);
    if (!islands || !members) {
        free(islands);
        free(members);
        return WEFT_FAIL_MEMORY("a collective");
    }
    weft_coll_group_t *own = &crew->setup->island;
    *own = (weft_coll_group_t){.members = members, .island_count = 1};
    team->island_count = number_islands(crew->setup->census, team->count, islands, members);
    for (int member = 0; member < team->count; member++) {
        if (member == team->self)
            own->self = own->count;
        if (islands[member] == islands[team->self])
            members[own->count++] = member;
    }
    if (team->island_count == 1 || team->island_count == team->count)
        free(islands);
    else
        team->islands = islands;
    return WEFT_OK;
}

static weft_status_t end_census(struct crew *crew)
{
    struct setup *setup = crew->setup;
    weft_t *w = context_of(crew);
    crew->cache.planners = &no_planners;
    const bool agreed = settings_agree(crew);
    if (agreed) {
        weft_status_t status = find_islands(crew);
        if (status)
            return status;
        crew->cache.planners = &w->coll->planners;
        setup->board_owner = coll_find_board(crew->cache.planners, &setup->island, &setup->wanted);
    }
    coll_explain(w, endpoint_id(crew->team->ep), &crew->cache.group, agreed, setup->board_owner);
    free(setup->census);
    setup->census = NULL;
    plan_fini(&setup->plan);
    crew->phase = CREW_WITHOUT_BOARD;
    if (!setup->board_owner)
        settle(crew);
    return WEFT_OK;
}

static void log_no_board(const struct crew *crew)
{
    weft_log(crew->setup->board_owner, 1, "endpoint %u goes by messages: %s",
             endpoint_id(crew->team->ep), weft_last_error());
}

static weft_status_t begin_offer(struct crew *crew, struct run *run)
{
    struct setup *setup = crew->setup;
    if (!setup->board)
        setup->board = board_create(&setup->island, crew->cache.group.count, &setup->wanted);
    if (!setup->ballot)
        setup->ballot =
            calloc(1, sizeof *setup->ballot + (size_t)setup->island.count * sizeof(bool));
    if (!setup->board || !setup->ballot)
        return WEFT_FAIL_MEMORY("a collective");
    weft_status_t status =
        plan_exchange(crew, CREW_IN_OFFER, run, WEFT_COLL_BROADCAST, setup->island,
                      &setup->ballot->offer, sizeof setup->ballot->offer);
    if (!status && setup->island.self == 0) {
        size_t size = board_size(setup->board);
        weft_status_t making =
            size ? island_memory_make(&setup->board->memory, crew->team->teams->worker, size,
                                      setup->ballot->offer.key)
                 : WEFT_FAIL(WEFT_ERR_LIMIT, "a board would be too large");
        setup->ballot->offer.made = !making;
        if (making)
            log_no_board(crew);
    }
    return status;
}

static weft_status_t begin_vote(struct crew *crew, struct run *run)
{
    struct setup *setup = crew->setup;
    struct board *board = setup->board;
    weft_status_t status = plan_exchange(crew, CREW_IN_VOTE, run, WEFT_COLL_ALLGATHER,
                                         setup->island, setup->ballot->votes, sizeof(bool));
    if (status)
        return status;
    int maker = members_rank(&crew->team->members, setup->island.members[0]);
    if (setup->ballot->offer.made && setup->island.self > 0 &&
        island_memory_map(&board->memory, crew->team->teams->worker, maker, board_size(board),
                          setup->ballot->offer.key) != WEFT_OK)
        log_no_board(crew);
    setup->ballot->votes[setup->island.self] = board->memory.base;
    return WEFT_OK;
}

static void end_vote(struct crew *crew)
{
    struct setup *setup = crew->setup;
    if (!memchr(setup->ballot->votes, false, (size_t)setup->island.count * sizeof(bool))) {
        crew->board = setup->board;
        setup->board = NULL;
        island_memory_close_file(&crew->board->memory);
        board_open(crew->board, setup->island.self);
        weft_log(setup->board_owner, 1, "endpoint %u has a board for %d ranks",
                 endpoint_id(crew->team->ep), setup->island.count);
    }
    settle(crew);
}

weft_status_t crew_prepare(struct crew *crew, const struct call *call, struct run *run,
                           const struct coll_plan **plan)
{
    weft_status_t status = crew->phase == CREW_IN_CENSUS ? end_census(crew) : WEFT_OK;
    *plan = NULL;
    if (status || crew->phase == CREW_SETTLED)
        return status;
    struct setup *setup = crew->setup;
    if (crew->phase == CREW_IN_VOTE) {
        end_vote(crew);
        return WEFT_OK;
    }
    if (crew->phase == CREW_WITHOUT_BOARD && crew->calls < setup->wanted.after &&
        call->size < BOARD_WORTHY_SIZE)
        return WEFT_OK;
    *plan = &setup->plan;
    if (crew->phase == CREW_NEW)
        return begin_census(crew, run);
    return crew->phase == CREW_WITHOUT_BOARD ? begin_offer(crew, run) : begin_vote(crew, run);
}
