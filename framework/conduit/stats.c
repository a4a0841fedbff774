#include "framework/conduit/stats.h"

#include "framework/conduit/channel.h"
#include "framework/conduit/peer.h"
#include "util/log.h"
#include "util/sized.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void add_table(weft_traffic_t *sum, const weft_traffic_t *table)
{
    for (unsigned kind = 0; kind < WEFT_KINDS; kind++) {
        sum[kind].messages += table[kind].messages;
        sum[kind].bytes += table[kind].bytes;
    }
}

static void add_channel(weft_stats_t *sum, const struct channel *channel)
{
    const weft_stats_t *stats = &channel->stats;
    add_table(sum->requests_sent, stats->requests_sent);
    add_table(sum->requests_received, stats->requests_received);
    add_table(sum->replies_sent, stats->replies_sent);
    add_table(sum->replies_received, stats->replies_received);
    sum->stalls += stats->stalls;
    sum->loans_received += stats->loans_received;
    sum->loans_returned += stats->loans_returned;
    sum->loans_granted += stats->loans_granted;
    sum->refusals_sent += stats->refusals_sent;
    sum->refusals_received += stats->refusals_received;
    sum->window += channel->window.window;
}

static void add_endpoint(weft_stats_t *sum, const weft_ep_t *ep, int rank)
{
    if (rank == WEFT_ALL_RANKS) {
        LIST_EACH (node, &ep->channel_list)
            add_channel(sum, CONTAINER_OF(node, struct channel, ep_node));
    } else if (ep->channels[rank]) {
        add_channel(sum, ep->channels[rank]);
    }
}

/* Of one endpoint, or of all the program's if `only` is NULL. */
static weft_status_t gather(struct conduits *all, const weft_ep_t *only, int rank,
                            weft_stats_t *stats)
{
    weft_status_t status = rank == WEFT_ALL_RANKS ? WEFT_OK : peer_check_rank(all, rank);
    if (status)
        return status;

    LOOP_LOCKED(all->loop);
    weft_stats_t sum = {0};
    LIST_EACH (node, &all->ep_list) {
        const weft_ep_t *ep = CONTAINER_OF(node, weft_ep_t, node);
        if (only ? ep == only : ep != all->system)
            add_endpoint(&sum, ep, rank);
    }
    return sized_give(stats, &sum, sizeof sum, "weft_stats_t");
}

weft_status_t weft_ep_stats(weft_ep_t *ep, int rank, weft_stats_t *stats)
{
    return ep ? gather(ep->all, ep, rank, stats) : ENDPOINT_MISSING;
}

weft_status_t weft_peer_stats(weft_t *w, int rank, weft_stats_t *stats)
{
    return w ? gather(w->conduits, NULL, rank, stats) : CONTEXT_MISSING;
}

static void print_table(FILE *out, const char *title, const weft_traffic_t *table)
{
    static const char *const kinds[] = {"short", "medium", "long",      "put",
                                        "get",   "atomic", "collective"};
    bool any = false;
    for (size_t kind = 0; kind < sizeof kinds / sizeof *kinds; kind++) {
        if (!table[kind].messages)
            continue;
        fprintf(out, "%s %" PRIu64 " %s (%" PRIu64 " B)", any ? "," : title, table[kind].messages,
                kinds[kind], table[kind].bytes);
        any = true;
    }
    if (any)
        fputs("; ", out);
}

static void print_channel(const struct channel *channel)
{
    const weft_stats_t *stats = &channel->stats;
    char traffic[2048] = "";
    FILE *out = fmemopen(traffic, sizeof traffic, "w");
    if (!out)
        return;
    print_table(out, "requests sent", stats->requests_sent);
    print_table(out, "requests received", stats->requests_received);
    print_table(out, "replies sent", stats->replies_sent);
    print_table(out, "replies received", stats->replies_received);
    fclose(out);
    log_line("weft: rank %d, endpoint %u, peer %d: %sstalls %" PRIu64 "; loans %" PRIu64
             " received, %" PRIu64 " returned, %" PRIu64 " granted; refusals %" PRIu64
             " sent, %" PRIu64 " received",
             channel->ep->all->rank, wire_endpoint(channel->ep->header), channel->peer->rank,
             traffic, stats->stalls, stats->loans_received, stats->loans_returned,
             stats->loans_granted, stats->refusals_sent, stats->refusals_received);
}

void stats_print(const weft_ep_t *ep)
{
    LIST_EACH (node, &ep->channel_list)
        print_channel(CONTAINER_OF(node, struct channel, ep_node));
}
