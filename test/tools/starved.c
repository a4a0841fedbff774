/*
 * Two ranks. Rank 1 has no memory to assemble one large Medium, which must come back to rank 0 as
 * it was sent; the same message must arrive once there is memory again.
 */
#include "contrib/examples/example.h"

#include <dlfcn.h>
#include <stdio.h>

#define HANDLER 7
#define ARGUMENT 42
#define SIZE 54321

static bool starving;

/* Stands in for the C library's, or a sanitizer's, throughout the process. */
WEFT_API __attribute__((no_sanitize("address", "thread", "undefined"))) void *malloc(size_t size)
{
    static void *(*next)(size_t);
    if (!next)
        next = (void *(*)(size_t))dlsym(RTLD_NEXT, "malloc");
    return starving && size == SIZE ? NULL : next(size);
}

static void on_message(weft_msg_t *msg, void *user)
{
    (void)user;
    printf("handler %u, argument %u, %zu bytes: %s\n", msg->handler, msg->args[0], msg->size,
           msg->refusal ? weft_refusal_text(msg->refusal) : "arrived");
}

int main(void)
{
    static const uint8_t data[SIZE];
    weft_t *w;
    weft_ep_t *ep;
    check(weft_init(&w, NULL));
    check(weft_ep_create(w, &ep));
    check(weft_am_register(ep, 0, on_message, NULL));
    check(weft_am_register(ep, HANDLER, on_message, NULL));
    check(weft_ep_enable(ep));
    for (uint32_t round = 0; round < 2; round++) {
        starving = weft_rank(w) == 1 && round == 0;
        check(weft_barrier(ep, NULL));
        if (weft_rank(w) == 0)
            check(weft_am_request(ep, 1, HANDLER, &(uint32_t){ARGUMENT + round}, 1, data, SIZE, 0));
        check(weft_flush(ep));
        check(weft_barrier(ep, NULL));
    }
    check(weft_finalize(w));
}
