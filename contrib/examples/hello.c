/* Each rank greets the next with an active message.  Try:  weft-run -n 4 ./hello */
#include <weft/weft.h>

#include <stdio.h>
#include <stdlib.h>

#define GREET 1

static void check(weft_status_t status)
{
    if (status != WEFT_OK) {
        fprintf(stderr, "hello: %s\n", weft_last_error());
        exit(EXIT_FAILURE);
    }
}

static void on_greet(weft_msg_t *msg, void *w)
{
    printf("rank %d got \"%s\" from rank %d\n", weft_rank(w), (char *)msg->data, msg->source);
}

int main(void)
{
    weft_t *w;
    weft_ep_t *ep;
    check(weft_init(&w, NULL));
    check(weft_ep_create(w, &ep));
    check(weft_am_register(ep, GREET, on_greet, w));
    check(weft_ep_enable(ep));

    int next = (weft_rank(w) + 1) % weft_size(w);
    check(weft_am_request(ep, next, GREET, NULL, 0, "hello", sizeof "hello", 0));
    check(weft_finalize(w)); /* handles what is still on its way */
}
