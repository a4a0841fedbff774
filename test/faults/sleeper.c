/*
 * sleeper early|late: rank 0 stays outside Weft for longer than conduit_peer_timeout, and nobody
 * may be lost. With "early" every other rank first calls it meanwhile. With "late" it stops just
 * after finalize's last vote, until the others have left; that needs conduit_base_verbose=2.
 */
#include "test/support/rank.h"

#include <poll.h>
#include <string.h>
#include <sys/stat.h>

#define EARLY_SLEEP_MS 4500
#define QUIET_VOTES 2 /* one ends the program's traffic, and the next the job */

static int others;

static void print_loss(weft_t *w, int rank, const char *reason, void *user)
{
    (void)w, (void)user;
    printf("rank %d is lost: %s\n", rank, reason);
}

/* Each rank that has left Weft adds a byte to a file. */
static void note_leaving(void)
{
    FILE *left = fopen("left", "ae");
    MUST(left && fputc('.', left) != EOF && fclose(left) == 0);
}

static void await_leavers(int count)
{
    for (struct stat left; stat("left", &left) != 0 || left.st_size < count;)
        poll(NULL, 0, 20);
}

/* Stands in for stderr. */
static ssize_t read_log(void *user, const char *line, size_t size)
{
    static int votes;
    static const char quiet[] = "the result is quiet";
    (void)user;
    if (memmem(line, size, quiet, sizeof quiet - 1) && ++votes == QUIET_VOTES) {
        await_leavers(others);
        puts("slept");
    }
    return (ssize_t)size;
}

int main(int argc, char **argv)
{
    MUST(argc == 2);
    bool early = strcmp(argv[1], "early") == 0;
    weft_t *w = join_job(0);
    int rank = weft_rank(w);
    others = weft_size(w) - 1;
    OK(weft_on_peer_lost(w, print_loss, NULL));
    if (early && rank) {
        await_leavers(1);
        OK(weft_rml_ping(w, weft_rml_name(w, 0), WEFT_FOREVER));
    } else if (early) {
        note_leaving();
        poll(NULL, 0, EARLY_SLEEP_MS);
        puts("slept");
    } else if (!rank) {
        MUST((stderr = fopencookie(NULL, "w", (cookie_io_functions_t){.write = read_log})));
        setbuf(stderr, NULL);
    }
    OK(weft_finalize(w));
    note_leaving();
    return EXIT_SUCCESS;
}
