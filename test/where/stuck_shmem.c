/*
 * A job in which PE 0 waits for a word that nobody sets, and the others for it in a barrier. With
 * an argument, main ends and another thread does that.
 */
#include <pthread.h>
#include <shmem.h>

static void *get_stuck(void *unused)
{
    static long word;
    if (shmem_my_pe() == 0)
        shmem_long_wait_until(&word, SHMEM_CMP_NE, 0);
    shmem_barrier_all();
    return unused;
}

int main(int argc, char **argv)
{
    (void)argv;
    shmem_init();
    pthread_t id;
    if (argc > 1 && pthread_create(&id, NULL, get_stuck, NULL) == 0)
        pthread_exit(NULL);
    get_stuck(NULL);
    shmem_finalize();
}
