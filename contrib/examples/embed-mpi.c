/*
 * Weft inside an MPI program: mpirun -n 5 embed-mpi
 *
 * The even ranks form one Weft job and the odd ranks another. Weft needs only a rank, a size and an
 * allgather, so it never meets the launcher.
 */
#include <weft/weft.h>

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define GREETING 1

static void must(weft_status_t status)
{
    if (status == WEFT_OK)
        return;
    fprintf(stderr, "embed-mpi: %s\n", weft_last_error());
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

static int allgather(const void *mine, void *all, size_t size, void *comm)
{
    return MPI_Allgather(mine, (int)size, MPI_BYTE, all, (int)size, MPI_BYTE, *(MPI_Comm *)comm);
}

static void on_greeting(weft_msg_t *msg, void *heard)
{
    *(int *)heard = (int)msg->args[0];
}

int main(int argc, char **argv)
{
    int world_rank;
    MPI_Comm half;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    MPI_Comm_split(MPI_COMM_WORLD, world_rank % 2, world_rank, &half);

    weft_options_t options = WEFT_OPTIONS_INIT;
    options.allgather = allgather;
    options.allgather_user = &half;
    MPI_Comm_rank(half, &options.rank);
    MPI_Comm_size(half, &options.size);
    weft_t *w;
    must(weft_init(&w, &options));

    int heard = -1;
    weft_ep_t *ep;
    must(weft_ep_create(w, &ep));
    must(weft_am_register(ep, GREETING, on_greeting, &heard));
    must(weft_ep_enable(ep));
    int next = (weft_rank(w) + 1) % weft_size(w);
    must(weft_am_request(ep, next, GREETING, &(uint32_t){(uint32_t)world_rank}, 1, NULL, 0, 0));
    while (heard < 0)
        must(weft_wait(w, WEFT_FOREVER));
    printf("world rank %d is %d of %d in Weft, and heard from world rank %d\n", world_rank,
           weft_rank(w), weft_size(w), heard);

    /* A rank that blocks in MPI serves no Weft peer. To mix the two, use WEFT_PROGRESS_THREAD. */
    must(weft_finalize(w));
    MPI_Comm_free(&half);
    return MPI_Finalize();
}
