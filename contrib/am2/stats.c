/* Statistics. Weft's own cannot serve, as it sees each of our messages as a Short or Medium. */
#include "contrib/am2/layer.h"

#include <inttypes.h>
#include <stdio.h>

#define TEXT_SIZE 1024 /* holds the table with every counter at its largest */

const amx_stats_t AMX_initial_stats = {0};

int AMX_GetEndpointStatistics(ep_t ep, amx_stats_t *stats)
{
    REQUIRE_ENDPOINT(ep);
    REQUIRE_POINTER(stats);
    *stats = ep->stats;
    return AM_OK;
}

int AMX_AggregateStatistics(amx_stats_t *sum, const amx_stats_t *more)
{
    REQUIRE_POINTER(sum && more);
    for (int i = 0; i < amx_NumCategories; i++) {
        sum->RequestsSent[i] += more->RequestsSent[i];
        sum->RepliesSent[i] += more->RepliesSent[i];
        sum->RequestsReceived[i] += more->RequestsReceived[i];
        sum->RepliesReceived[i] += more->RepliesReceived[i];
        sum->RequestDataBytesSent[i] += more->RequestDataBytesSent[i];
        sum->ReplyDataBytesSent[i] += more->ReplyDataBytesSent[i];
    }
    sum->TotalBytesSent += more->TotalBytesSent;
    sum->ReturnedMessages += more->ReturnedMessages;
    return AM_OK;
}

static char *add_row(char *end, const char *name, const uint64_t *counts)
{
    return end + sprintf(end, "%-18s %12" PRIu64 " %12" PRIu64 " %12" PRIu64 "\n", name,
                         counts[amx_Short], counts[amx_Medium], counts[amx_Long]);
}

const char *AMX_DumpStatistics(void *file, const amx_stats_t *stats, int global)
{
    static char text[TEXT_SIZE];
    if (!stats)
        return FAIL(NULL, "the statistics are NULL");
    char *end = text + sprintf(text, "%-18s %12s %12s %12s\n", global ? "All ranks" : "", "Short",
                               "Medium", "Long");
    end = add_row(end, "Requests sent", stats->RequestsSent);
    end = add_row(end, "Requests received", stats->RequestsReceived);
    end = add_row(end, "Replies sent", stats->RepliesSent);
    end = add_row(end, "Replies received", stats->RepliesReceived);
    end = add_row(end, "Request bytes sent", stats->RequestDataBytesSent);
    end = add_row(end, "Reply bytes sent", stats->ReplyDataBytesSent);
    sprintf(end, "Bytes sent, with headers: %" PRIu64 "\nReturned messages: %" PRIu64 "\n",
            stats->TotalBytesSent, stats->ReturnedMessages);
    if (file)
        fputs(text, file);
    return text;
}
