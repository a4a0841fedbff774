/* The client of kv-server: a process that starts later, outside the job and without a launcher. */
#include "kv.h"
#include "example.h"

#include <stdio.h>
#include <string.h>

#define PATIENCE_MS 30000

static uint32_t owner_of(const char *key, int ranks)
{
    uint32_t hash = 0;
    for (; *key; key++)
        hash = hash * 31 + (unsigned char)*key;
    return hash % (uint32_t)ranks;
}

/* Returns the key's value from before, for free(). */
static char *ask(weft_t *w, weft_name_t to, const char *verb, const char *key, const char *value)
{
    weft_buffer_t *buffer;
    check(weft_buffer_create(w, &buffer));
    check(WEFT_PACK(buffer, verb));
    check(WEFT_PACK(buffer, key));
    check(WEFT_PACK(buffer, value));
    check(weft_rml_send(w, to, KV_TAG_REQUEST, &buffer, NULL, NULL));
    char *old;
    check(weft_rml_recv_wait(w, to, KV_TAG_ANSWER, PATIENCE_MS, NULL, &buffer));
    check(WEFT_UNPACK(buffer, &old));
    weft_buffer_destroy(buffer);
    return old;
}

int main(int argc, char **argv)
{
    const char *verb = argc > 2 ? argv[2] : "";
    bool put = argc == 5 && strcmp(verb, "put") == 0;
    bool get = argc == 4 && strcmp(verb, "get") == 0;
    bool stop = argc == 3 && strcmp(verb, "stop") == 0;
    if (!put && !get && !stop && !(argc == 4 && strcmp(verb, "delete") == 0))
        errx(2, "usage: kv CONTACT_FILE (put KEY VALUE | get KEY | delete KEY | stop)");

    weft_t *w;
    weft_name_t head;
    int ranks;
    weft_options_t options = WEFT_OPTIONS_INIT;
    options.settings = (const char *[]){"boot=solo", NULL};
    check(weft_init(&w, &options));
    check(weft_rml_connect(w, argv[1], PATIENCE_MS, &head));
    check(weft_rml_job(w, head.jobid, &ranks, NULL));

    char *old = NULL;
    if (stop)
        for (uint32_t rank = (uint32_t)ranks; rank-- > 0;)
            free(ask(w, (weft_name_t){head.jobid, rank}, verb, "", NULL));
    else
        old = ask(w, (weft_name_t){head.jobid, owner_of(argv[3], ranks)}, verb, argv[3], argv[4]);
    check(weft_finalize(w));
    if (!put && !stop && !old)
        errx(EXIT_FAILURE, "there is no key '%s'", argv[3]);
    if (get)
        puts(old);
    free(old);
    return EXIT_SUCCESS;
}
