#include "framework/conduit/endpoint/endpoint.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/mman.h>

#define ID_REST 256       /* an id is free again after this many more are destroyed */
#define SPARSE_TABLE 4096 /* bytes; a larger table of channels is mapped */

void endpoints_init(struct endpoints *table, endpoint_describe_fn *describe)
{
    table->describe = describe;
    list_init(&table->all);
    list_init(&table->handles);
    list_init(&table->due);
}

bool endpoints_id_is_free(const struct endpoints *table, uint64_t id)
{
    uint32_t at = table->destroyed_at[id];
    return !table->by_id[id] && (!at || table->destroyed - at >= ID_REST);
}

static size_t channels_size(const struct conduit_job *job)
{
    return (size_t)job->size * sizeof(struct channel *);
}

/* A small team in a large job touches few pages of its table, and calloc might touch them all. */
static struct channel **channels_create(const struct conduit_job *job)
{
    if (channels_size(job) <= SPARSE_TABLE)
        return calloc(1, channels_size(job));
    void *table =
        mmap(NULL, channels_size(job), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return table == MAP_FAILED ? NULL : table;
}

static void channels_destroy(const struct conduit_job *job, struct channel **channels)
{
    if (channels_size(job) <= SPARSE_TABLE)
        free(channels);
    else
        munmap(channels, channels_size(job));
}

/* Makes what endpoints and lanes have in common. */
static weft_ep_t *allocate(struct worker *worker, size_t handlers)
{
    weft_ep_t *made = worker_allocate(worker, sizeof *made + handlers * sizeof *made->handlers);
    struct channel **channels = made ? channels_create(worker->job) : NULL;
    if (!channels) {
        free(made);
        return NULL;
    }
    made->worker = worker;
    made->channels = channels;
    made->primary = made->next_replica = made->base = made;
    operations_init(&made->operations);
    list_init(&made->lanes);
    list_init(&made->writing);
    list_init(&made->markers);
    list_init(&made->channel_list);
    return made;
}

weft_status_t endpoint_create(struct endpoints *table, struct worker *worker, unsigned id,
                              const struct endpoint_parts *parts, weft_ep_t **ep)
{
    assert(id < WIRE_ENDPOINTS && !table->by_id[id]);
    const struct conduit_job *job = worker->job;
    weft_ep_t *made = allocate(worker, WEFT_MAX_HANDLER + 1);
    if (!made)
        return WEFT_FAIL_MEMORY("an endpoint");
    made->header = (uint64_t)id << WIRE_ENDPOINT_SHIFT;
    if (worker->loop->threaded)
        made->locked_ranks = (unsigned)job->size;
    else
        made->fast_ranks = made->direct_ranks = (unsigned)job->size;
    made->of_program = job->w->started;
    made->dispatcher = parts->dispatcher;
    made->members = parts->members;
    made->segment = parts->segment;
    made->team = parts->team;
    made->table = table;
    if (parts->last) {
        made->primary = made->next_replica = parts->last->primary;
        parts->last->next_replica = made;
        made->shown = parts->last->shown;
    } else {
        const struct record_team_id team = {parts->key, members_rank(parts->members, 0), id};
        made->shown = record_add_team(job->w->record, team, parts->members->count);
    }
    made->traced = endpoint_trace(made);

    const struct conduit_config *config = job->config;
    made->bank.floor = (uint32_t)config->credits;
    made->bank.max = (uint32_t)config->credits_max;
    made->bank.total = config->credit_mode == CREDITS_STATIC ? 0 : (uint32_t)config->credit_bank;
    made->bank.epoch_frames = (uint32_t)config->credit_epoch;
    credit_bank_init(&made->bank);

    list_append(&table->all, &made->node);
    table->program_count += made->of_program;
    *ep = table->by_id[id] = made;
    return WEFT_OK;
}

weft_status_t endpoint_create_lane(weft_ep_t *base, bool is_private, weft_ep_t **lane)
{
    weft_ep_t *made = allocate(base->worker, 0);
    if (!made)
        return WEFT_FAIL_MEMORY("a lane");
    made->header = base->header;
    made->locked_ranks = (unsigned)endpoint_job(base)->size;
    made->direct_ranks = is_private ? made->locked_ranks : base->direct_ranks;
    made->is_private = is_private;
    made->of_program = base->of_program;
    made->dispatcher = base->dispatcher;
    made->members = base->members;
    made->segment = base->segment;
    made->table = base->table;
    made->primary = base->primary;
    made->shown = base->shown;
    made->base = base;
    credit_bank_init(&made->bank);
    list_append(&base->lanes, &made->node);
    *lane = made;
    return WEFT_OK;
}

weft_ep_t *endpoint_take_replica(weft_ep_t *primary)
{
    weft_ep_t *replica = primary->next_replica;
    primary->next_replica = replica->next_replica;
    return replica == primary ? NULL : replica;
}

void endpoint_destroy(weft_ep_t *ep)
{
    assert(list_empty(&ep->channel_list) && list_empty(&ep->markers) && !ep->queued_bytes);
    assert(ep->bank.free == ep->bank.total && list_empty(&ep->lanes) && list_empty(&ep->writing));
    operations_fini(ep);
    if (ep->primary == ep)
        ep->shown->size = 0;
    if (!endpoint_is_lane(ep)) {
        ep->table->by_id[endpoint_id(ep)] = NULL;
        ep->table->program_count -= ep->of_program;
        ep->table->destroyed_at[endpoint_id(ep)] = ++ep->table->destroyed;
        ep->table->was_revoked[endpoint_id(ep)] = ep->revoked_here;
    }
    list_remove(&ep->node);
    list_remove(&ep->flushing_node);
    channels_destroy(endpoint_job(ep), ep->channels);
    free(ep);
}

void endpoint_set_enabled(weft_ep_t *ep, bool enabled)
{
    ep->enabled = enabled;
    if (ep->primary == ep)
        ep->shown->enabled = enabled;
    bool is_plain = enabled && !ep->before && !ep->after && !ep->traced;
    unsigned sources = is_plain ? (unsigned)endpoint_job(ep)->size : 0;
    ep->direct_sources = endpoint_unlocks(ep) ? 0 : sources;
    ep->unlocked_sources = endpoint_unlocks(ep) ? sources : 0;
}
