/* rank [WHAT [NUMBER]]: a rank that joins its job, greets every other, and then does as told. */
#include "test/support/rank.h"

#include <weft/weft.h>

#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define GREETING 1

static int sum; /* of the greeters' ranks, counted from 1 */

static void on_greeting(weft_msg_t *msg, void *user)
{
    (void)user;
    sum += msg->source + 1;
}

static void await_greetings(weft_t *w, int rounds)
{
    while (sum != rounds * weft_size(w) * (weft_size(w) + 1) / 2)
        OK(weft_wait(w, WEFT_FOREVER));
}

static void greet(weft_t *w, weft_ep_t *ep)
{
    OK(weft_am_register(ep, GREETING, on_greeting, NULL));
    OK(weft_ep_enable(ep));
    for (int rank = 0; rank < weft_size(w); rank++)
        OK(weft_am_request(ep, rank, GREETING, NULL, 0, NULL, 0, 0));
    await_greetings(w, 1);
    OK(weft_barrier(ep, NULL));
}

static void describe(weft_t *w)
{
    char host[256];
    gethostname(host, sizeof host);
    printf("%d of %d on %s:", weft_rank(w), weft_size(w), host);
    for (int rank = 0; rank < weft_size(w); rank++) {
        const char *conduit;
        OK(weft_peer_conduit(w, rank, &conduit));
        printf(" %s", conduit);
    }
    printf("\n");
}

/* Writes the file pid.RANK, and makes progress until there is a file named "stop". */
static void linger(weft_t *w)
{
    char name[32];
    char draft[32];
    snprintf(name, sizeof name, "pid.%d", weft_rank(w));
    snprintf(draft, sizeof draft, "new.%d", weft_rank(w));
    FILE *file = fopen(draft, "w");
    if (!file || fprintf(file, "%d\n", (int)getpid()) < 0 || fclose(file) || rename(draft, name))
        exit(4);
    for (bool stop = false; !stop;) {
        stop = access("stop", F_OK) == 0;
        weft_wait(w, 20);
    }
}

/* Does all that needs another rank's addresses, and leaves the file done.RANK. */
static void contact_everyone(weft_t *w, weft_ep_t *ep)
{
    greet(w, ep);
    for (int rank = 0; rank < weft_size(w); rank++) {
        char *text;
        weft_buffer_t *buffer;
        OK(weft_peer_explain(w, rank, &text));
        free(text);
        OK(weft_rml_uri_get(w, weft_rml_name(w, rank), &text));
        free(text);
        OK(weft_buffer_create(w, &buffer));
        OK(weft_rml_send(w, weft_rml_name(w, rank), GREETING, &buffer, NULL, NULL));
    }
    for (int rank = 0; rank < weft_size(w); rank++)
        OK(weft_rml_recv_wait(w, weft_rml_name(w, rank), GREETING, WEFT_FOREVER, NULL, NULL));
    char name[32];
    snprintf(name, sizeof name, "done.%d", weft_rank(w));
    close(creat(name, 0600));
}

static volatile sig_atomic_t signals;

static void count_signal(int number)
{
    (void)number;
    signals++;
}

/* Leaves the stream locked, as a thread does that waits for input. */
static void *hold(void *stream)
{
    flockfile(stream);
    return NULL;
}

int main(int argc, char **argv)
{
    const char *what = argc > 1 ? argv[1] : "";
    int number = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;
    weft_t *w;
    weft_ep_t *ep;
    if (weft_init(&w, NULL) != WEFT_OK)
        errx(3, "%s", weft_last_error());
    if (strcmp(what, "late") == 0) {
        linger(w);
        OK(weft_ep_create(w, &ep));
        contact_everyone(w, ep);
        return weft_finalize(w) != WEFT_OK;
    }
    OK(weft_ep_create(w, &ep));
    greet(w, ep);
    bool last = weft_rank(w) == weft_size(w) - 1;

    if (strcmp(what, "abort") == 0) {
        if (last) {
            pthread_t reader;
            MUST(pthread_create(&reader, NULL, hold, fopen("/dev/null", "r")) == 0);
            MUST(pthread_join(reader, NULL) == 0);
            printf("last words\n");
            weft_abort(w, number);
        }
        /* This rank stays outside Weft, so that only the launcher can end it. */
        pause();
    } else if (strcmp(what, "quit") == 0) {
        /* The last rank goes only when all are out of the first barrier. */
        OK(weft_am_request(ep, weft_size(w) - 1, GREETING, NULL, 0, NULL, 0, 0));
        if (last) {
            await_greetings(w, 2);
            fputs("last words\n", stderr);
            _exit(number);
        }
        printf("barrier: %s\n", weft_status_name(weft_barrier(ep, NULL)));
        weft_flush(ep); /* reports the unconfirmed greeting, which finalize would otherwise do */
    } else if (strcmp(what, "linger") == 0) {
        /* Weft or the launcher must end this rank, and not a broken pipe. */
        signal(SIGPIPE, SIG_IGN);
        linger(w);
        return weft_finalize(w) != WEFT_OK || close(creat("finished", 0600)) != 0;
    } else if (strcmp(what, "checkpoint") == 0) {
        sigaction(SIGTERM, &(struct sigaction){.sa_handler = count_signal}, NULL);
        linger(w);
        OK(weft_barrier(ep, NULL));
        printf("saved after %d signal\n", (int)signals);
    } else if (strcmp(what, "twice") == 0) {
        weft_t *second;
        OK(weft_init(&second, NULL));
    } else {
        describe(w);
    }
    OK(weft_finalize(w));
    return 0;
}
