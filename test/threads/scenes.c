/* scenes SCENE FLAGS WORKERS [HOW]: a rank of one scene, with those options for weft_init. */
#include "test/threads/scenes.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

weft_t *w;
weft_ep_t *ep;
uint64_t *segment;
int me;
atomic_uint counted;

pthread_t spawn(void *(*run)(void *user), void *user)
{
    pthread_t thread;
    MUST(pthread_create(&thread, NULL, run, user) == 0);
    return thread;
}

void join(pthread_t thread)
{
    MUST(pthread_join(thread, NULL) == 0);
}

weft_ep_t *new_lane(weft_ep_t *of, unsigned flags)
{
    weft_ep_t *lane;
    OK(weft_ep_lane(of, flags, &lane));
    return lane;
}

void poke(weft_ep_t *on, int rank, unsigned id)
{
    OK(weft_am_request(on, rank, id, NULL, 0, NULL, 0, 0));
}

bool is(const char *how, const char *word)
{
    return strcmp(how, word) == 0;
}

void raise_flag(const char *name)
{
    MUST(close(creat(name, 0600)) == 0);
}

void await_flag(const char *name)
{
    while (access(name, F_OK) != 0)
        usleep(1000);
}

static void on_counted(weft_msg_t *msg, void *user)
{
    (void)user;
    MUST(msg->ep == ep);
    counted++;
}

static void on_echoed(weft_msg_t *msg, void *user)
{
    (void)user;
    OK(weft_am_reply(msg, COUNTED, NULL, 0, NULL, 0, 0));
}

#define SCENE(name)                                                                                \
    {                                                                                              \
#name, name                                                                                \
    }

static const struct {
    const char *name;
    scene_fn *run;
} scenes[] = {SCENE(blocked),        SCENE(reply_running),
              SCENE(withdrawn),      SCENE(exit_in_handler),
              SCENE(apart),          SCENE(failures),
              SCENE(many),           SCENE(misuse),
              SCENE(covered),        SCENE(regions),
              SCENE(parallel),       SCENE(unattended),
              SCENE(behind_handler), SCENE(teams),
              SCENE(idle),           SCENE(count_threads),
              SCENE(place_thread),   SCENE(between_handlers),
              SCENE(last_words),     SCENE(dropped),
              SCENE(too_late),       SCENE(left_busy)};

int main(int argc, char **argv)
{
    MUST(argc == 4 || argc == 5);
    int chosen = 0;
    while (!is(argv[1], scenes[chosen].name))
        MUST(++chosen < COUNT(scenes));
    weft_options_t options = WEFT_OPTIONS_INIT;
    options.flags = strtoull(argv[2], NULL, 0);
    options.workers = strtoull(argv[3], NULL, 0);
    OK(weft_init(&w, &options));
    me = weft_rank(w);
    OK(weft_ep_create(w, &ep));
    OK(weft_am_register(ep, COUNTED, on_counted, NULL));
    OK(weft_am_register(ep, ECHOED, on_echoed, NULL));
    OK(weft_segment_alloc(ep, SEGMENT_SIZE, (void **)&segment));
    OK(weft_ep_enable(ep));
    scenes[chosen].run(argc == 5 ? argv[4] : "");
    OK(weft_finalize(w));
    return 0;
}
