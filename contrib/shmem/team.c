/* Teams: the predefined ones, splitting, and the queries. */
#include "contrib/shmem/layer.h"

#include <pthread.h>
#include <stdlib.h>

#define SHARED_TAG 1 /* of weft_ep_subset; those of active sets are even */

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct weft_shmem_team *made; /* by the program */

void agree_on_max(const char *call, weft_ep_t *ep, uint64_t *words, size_t count)
{
    must(call, weft_allreduce(ep, words, words, count, WEFT_NUMBER_UINT64, WEFT_REDUCE_MAX, NULL));
}

static int member_of(const struct weft_shmem_team *team, int pe)
{
    if (pe < team->size && team->pes[pe] == pe)
        return pe;
    for (int member = 0; member < team->size; member++)
        if (team->pes[member] == pe)
            return member;
    return -1;
}

static void describe(const char *call, struct weft_shmem_team *team)
{
    must(call, weft_ep_members(team->ep, &team->pes, &team->size));
    team->me = member_of(team, job.me);
}

void teams_open(const char *call)
{
    must(call, weft_ep_create(job.w, &job.world.ep));
    describe(call, &job.world);
}

/* The members must agree, so one neighbour that cannot be mapped leaves every PE on its own. */
void teams_find_shared(const char *call)
{
    struct weft_shmem_team *shared = &job.shared;
    must(call, weft_host_ranks(job.w, &shared->pes, &shared->size));
    uint64_t unmapped = 0;
    for (int i = 0; i < shared->size; i++)
        unmapped += !reach(SHMEM_CTX_DEFAULT, job.heap, 1, shared->pes[i]);
    agree_on_max(call, job.world.ep, &unmapped, 1);
    if (unmapped)
        *shared = (struct weft_shmem_team){.pes = &job.me, .size = 1};
    shared->me = member_of(shared, job.me);
}

/* Few programs run a collective on the shared team, so it gets its endpoint at the first. */
weft_ep_t *team_endpoint(const char *call, struct weft_shmem_team *team)
{
    if (UNLIKELY(!team->ep))
        must(call, weft_ep_subset(job.memory, team->pes, team->size, SHARED_TAG, &team->ep));
    return team->ep;
}

/* Their endpoints have ended with the job. */
void teams_close(void)
{
    for (struct weft_shmem_team *team; (team = made);) {
        made = team->next;
        free(team);
    }
}

struct weft_shmem_team *team_of(const char *call, shmem_team_t team)
{
    require_job(call);
    if (team == SHMEM_TEAM_INVALID)
        fail(call, "the team is SHMEM_TEAM_INVALID");
    return team == SHMEM_TEAM_WORLD ? &job.world : team == SHMEM_TEAM_SHARED ? &job.shared : team;
}

shmem_team_t team_handle(struct weft_shmem_team *team)
{
    return team == &job.world ? SHMEM_TEAM_WORLD : team == &job.shared ? SHMEM_TEAM_SHARED : team;
}

/* Returns whether it succeeded, which is the same on all members of the parent. */
static bool split(const char *call, struct weft_shmem_team *parent, int color, int key,
                  const shmem_team_config_t *config, long mask, shmem_team_t *result)
{
    if ((mask & SHMEM_TEAM_NUM_CONTEXTS) && !config)
        fail(call, "the mask is not 0, but the configuration is NULL");
    weft_ep_t *ep = NULL;
    weft_status_t status = weft_ep_split(team_endpoint(call, parent), color, key, &ep);
    if (status != WEFT_ERR_LIMIT && status != WEFT_ERR_NO_MEMORY)
        must(call, status);
    uint64_t failed = status != WEFT_OK;
    agree_on_max(call, parent->ep, &failed, 1);
    if (failed || !ep) {
        must(call, weft_ep_destroy(ep));
        return !failed;
    }
    struct weft_shmem_team *team = *result = allocate(call, 1, sizeof *team);
    team->ep = ep;
    team->num_contexts = mask & SHMEM_TEAM_NUM_CONTEXTS ? config->num_contexts : 0;
    describe(call, team);
    pthread_mutex_lock(&mutex);
    team->next = made;
    made = team;
    pthread_mutex_unlock(&mutex);
    return true;
}

static bool is_member(const struct weft_shmem_team *team, int64_t pe)
{
    return pe >= 0 && pe < team->size;
}

int pshmem_team_split_strided(shmem_team_t parent_team, int start, int stride, int size,
                              const shmem_team_config_t *config, long config_mask,
                              shmem_team_t *new_team)
{
    *new_team = SHMEM_TEAM_INVALID;
    if (parent_team == SHMEM_TEAM_INVALID)
        return -1;
    struct weft_shmem_team *parent = team_of(THIS_CALL, parent_team);
    if (size == 1)
        stride = 1;
    if (size < 1 || !stride || !is_member(parent, start) ||
        !is_member(parent, start + (int64_t)stride * (size - 1)))
        return -1;
    int index = (parent->me - start) / stride;
    bool joins = (parent->me - start) % stride == 0 && index >= 0 && index < size;
    MAY_WAIT(THIS_CALL);
    return split(THIS_CALL, parent, joins ? 0 : -1, index, config, config_mask, new_team) ? 0 : -1;
}
EXPORT(shmem_team_split_strided);

int pshmem_team_split_2d(shmem_team_t parent_team, int xrange,
                         const shmem_team_config_t *xaxis_config, long xaxis_mask,
                         shmem_team_t *xaxis_team, const shmem_team_config_t *yaxis_config,
                         long yaxis_mask, shmem_team_t *yaxis_team)
{
    *xaxis_team = *yaxis_team = SHMEM_TEAM_INVALID;
    if (parent_team == SHMEM_TEAM_INVALID || xrange < 1)
        return -1;
    struct weft_shmem_team *parent = team_of(THIS_CALL, parent_team);
    int x = parent->me % xrange;
    int y = parent->me / xrange;
    MAY_WAIT(THIS_CALL);
    if (split(THIS_CALL, parent, y, x, xaxis_config, xaxis_mask, xaxis_team) &&
        split(THIS_CALL, parent, x, y, yaxis_config, yaxis_mask, yaxis_team))
        return 0;
    pshmem_team_destroy(*xaxis_team);
    *xaxis_team = SHMEM_TEAM_INVALID;
    return -1;
}
EXPORT(shmem_team_split_2d);

static bool unlist(const struct weft_shmem_team *team)
{
    pthread_mutex_lock(&mutex);
    struct weft_shmem_team **link = &made;
    while (*link && *link != team)
        link = &(*link)->next;
    bool found = *link;
    if (found)
        *link = team->next;
    pthread_mutex_unlock(&mutex);
    return found;
}

void pshmem_team_destroy(shmem_team_t team)
{
    if (team == SHMEM_TEAM_INVALID || is_exiting())
        return;
    require_job(THIS_CALL);
    if (!unlist(team))
        fail(THIS_CALL, "the team is predefined, or has been destroyed");
    MAY_WAIT(THIS_CALL);
    contexts_destroy(THIS_CALL, team);
    must(THIS_CALL, weft_ep_destroy(team->ep));
    free(team);
}
EXPORT(shmem_team_destroy);

int pshmem_team_my_pe(shmem_team_t team)
{
    return team ? team_of(THIS_CALL, team)->me : -1;
}
EXPORT(shmem_team_my_pe);

int pshmem_team_n_pes(shmem_team_t team)
{
    return team ? team_of(THIS_CALL, team)->size : -1;
}
EXPORT(shmem_team_n_pes);

int pshmem_team_get_config(shmem_team_t team, long config_mask, shmem_team_config_t *config)
{
    if (team == SHMEM_TEAM_INVALID || (config_mask && !config))
        return -1;
    if (config_mask & SHMEM_TEAM_NUM_CONTEXTS)
        config->num_contexts = team_of(THIS_CALL, team)->num_contexts;
    return 0;
}
EXPORT(shmem_team_get_config);

int pshmem_team_translate_pe(shmem_team_t src_team, int src_pe, shmem_team_t dest_team)
{
    if (src_team == SHMEM_TEAM_INVALID || dest_team == SHMEM_TEAM_INVALID)
        return -1;
    const struct weft_shmem_team *source = team_of(THIS_CALL, src_team);
    if (!is_member(source, src_pe))
        return -1;
    return member_of(team_of(THIS_CALL, dest_team), source->pes[src_pe]);
}
EXPORT(shmem_team_translate_pe);
