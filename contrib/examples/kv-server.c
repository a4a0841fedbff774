/*
 * A key-value service, whose keys are spread over its ranks. kv.c is its client.
 *
 *   weft-run -n 4 kv-server kv.contact &
 *   kv kv.contact put colour blue; kv kv.contact get colour; kv kv.contact stop
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* for tdestroy */
#endif

#include "example.h"
#include "kv.h"

#include <search.h>
#include <stdio.h>
#include <string.h>

struct pair {
    char *key;
    char *value;
};

struct store {
    void *pairs;
    bool stopped;
};

static int by_key(const void *a, const void *b)
{
    return strcmp(((const struct pair *)a)->key, ((const struct pair *)b)->key);
}

static void pair_destroy(void *node)
{
    struct pair *pair = node;
    free(pair->key);
    free(pair->value);
    free(pair);
}

/* Answers, and returns whether the store has taken the pair. */
static bool serve(struct store *store, const weft_rml_msg_t *msg, const char *verb,
                  struct pair *pair)
{
    struct pair **found = tfind(pair, &store->pairs, by_key);
    struct pair *old = found ? *found : NULL;
    weft_buffer_t *answer;
    check(weft_buffer_create(msg->weft, &answer));
    check(WEFT_PACK(answer, old ? old->value : NULL));
    /* A client that has gone, or reads no answers, must not end the service. */
    if (weft_rml_send(msg->weft, msg->peer, KV_TAG_ANSWER, &answer, NULL, NULL) != WEFT_OK)
        weft_buffer_destroy(answer);

    store->stopped |= strcmp(verb, "stop") == 0;
    bool put = strcmp(verb, "put") == 0;
    if (old && (put || strcmp(verb, "delete") == 0)) {
        tdelete(old, &store->pairs, by_key);
        pair_destroy(old);
    }
    if (put && !tsearch(pair, &store->pairs, by_key))
        errx(EXIT_FAILURE, "out of memory");
    return put;
}

static void on_request(weft_rml_msg_t *msg, void *store)
{
    if (msg->status == WEFT_ERR_NO_MEMORY || msg->status == WEFT_ERR_LIMIT)
        return; /* no request has been taken, and the receive stays posted */
    char *verb = NULL;
    struct pair *pair = allocate(1, sizeof *pair);
    bool valid = !msg->status && !WEFT_UNPACK(msg->buffer, &verb) &&
                 !WEFT_UNPACK(msg->buffer, &pair->key) && !WEFT_UNPACK(msg->buffer, &pair->value) &&
                 verb && pair->key;
    if (!valid)
        weft_notify_peer(msg->weft, WEFT_SEVERITY_WARN, 1, msg->peer, "a request was malformed");
    if (!valid || !serve(store, msg, verb, pair))
        pair_destroy(pair);
    free(verb);
}

/*
 * Shown with --mca notifier_threshold info. As the program hears of departures here, finalize does
 * not fail for an answer that a client never read.
 */
static void on_exception(weft_t *w, weft_name_t name, weft_rml_exception_t exception,
                         const char *reason, void *user)
{
    (void)user;
    if (exception == WEFT_RML_DEPARTED && weft_rank(w) == 0)
        weft_notify_peer(w, WEFT_SEVERITY_INFO, 0, name, "the client has left: %s", reason);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: kv-server CONTACT_FILE");
    weft_t *w;
    struct store store = {0};
    check(weft_init(&w, NULL));
    check(weft_rml_recv(w, WEFT_NAME_ANY, KV_TAG_REQUEST, WEFT_RML_PERSISTENT, on_request, &store));
    check(weft_rml_exception_add(w, on_exception, NULL));
    if (weft_rank(w) == 0) {
        check(weft_rml_listen(w, argv[1]));
        printf("serving %s on %d ranks\n", argv[1], weft_size(w));
        fflush(stdout);
    }
    while (!store.stopped)
        check(weft_wait(w, WEFT_FOREVER)); /* fails if a rank is lost, and its keys with it */
    check(weft_finalize(w));
    tdestroy(store.pairs, pair_destroy);
    return EXIT_SUCCESS;
}
