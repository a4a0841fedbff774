/* The program's collectives: blocking, with handles and with callbacks, several at once. */
#include "test/random/player.h"

#include <poll.h>

static void on_done(weft_status_t status, void *user)
{
    struct flight *flight = user;
    flight->status = status;
    MUST(atomic_exchange(&flight->awaits_callback, false));
}

/* Only one thread may sleep on the descriptor, and another's callback would not end that sleep. */
static void await_callback(struct player *player, const struct flight *flight)
{
    bool by_descriptor = !player->has_threads && one_in(&player->own, 2);
    while (flight->awaits_callback) {
        int timeout_ms;
        if (by_descriptor && weft_arm(w, &timeout_ms) == WEFT_OK)
            poll(&(struct pollfd){.fd = weft_fd(w), .events = POLLIN}, 1, timeout_ms);
        OK(by_descriptor ? weft_progress(w) : weft_wait(w, WEFT_FOREVER));
    }
}

static void finish(struct player *player, struct flight *flight)
{
    if (!flight->call.memory)
        return;
    await_callback(player, flight);
    weft_status_t status = weft_op_wait(&flight->call.op, WEFT_FOREVER);
    if (worked(player, &flight->members, status ? status : flight->status))
        call_check(&flight->call);
    call_free(&flight->call);
}

/* A team keeps the plans of its recent calls, and has a faster path for them, so some repeat. */
void collective_begin(struct player *player, weft_ep_t *ep, struct dice dice)
{
    const struct team team = team_of(w, ep);
    const size_t largest = one_in(&dice, 12) ? 1200000 : 20000;
    const struct call call = random_call(&team, roll(&dice), largest);
    const int repeats = call.size < 5000 && one_in(&dice, 3) ? 2 + below(&dice, 12) : 1;
    const bool blocks = one_in(&player->own, 2);
    for (int i = 0; i < repeats && !player->gave_up; i++) {
        struct flight *flight = &player->flights[below(&player->own, FLIGHTS)];
        finish(player, flight);
        flight->call = call;
        flight->call.seed += 2 * (uint64_t)i;
        flight->members = members_of(ep);
        call_prepare(&flight->call, &team);
        flight->status = call_issue(&flight->call, &team, blocks ? NULL : &flight->call.op);
        if (blocks || flight->status) {
            finish(player, flight);
        } else if (one_in(&player->own, 3)) {
            flight->awaits_callback = true;
            OK(weft_op_then(ep, &flight->call.op, on_done, flight));
        }
    }
}

void collectives_finish(struct player *player)
{
    for (int i = 0; i < FLIGHTS; i++)
        finish(player, &player->flights[i]);
}
