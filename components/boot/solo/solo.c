/* A job of one process, started by no launcher. */
#include <weft/component/boot.h>

#include <stdlib.h>
#include <string.h>

/* The first variable that shows this process to be part of a launcher's job, or NULL. */
static const char *launcher_variable(void)
{
    static const char *const names[] = {
        "PMI_FD",
        "PMI_PORT",
        "PMI_RANK",
        "PMIX_RANK",
        "OMPI_COMM_WORLD_SIZE",
        "FLUX_TASK_RANK",
        "PALS_RANKID",
        "ALPS_APP_PE",
        "JSM_NAMESPACE_RANK",
        "MV2_COMM_WORLD_SIZE",
    };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (getenv(names[i]))
            return names[i];
    /* A batch script or a shell from srun is one task, in which a program may well run alone. */
    const char *tasks = getenv("SLURM_STEP_NUM_TASKS");
    return tasks && strcmp(tasks, "1") != 0 ? "SLURM_STEP_NUM_TASKS" : NULL;
}

static weft_status_t solo_open(weft_component_t *component, const weft_options_t *options,
                               int *rank, int *size, void **self)
{
    if (options->allgather)
        return WEFT_FAIL(WEFT_ERR_DECLINED, "the program brings its own allgather");
    const char *variable = launcher_variable();
    if (variable && !weft_component_named(component))
        return WEFT_FAIL(
            WEFT_ERR_DECLINED,
            "%s is set, so a launcher started this process (%sboot=solo runs it alone)", variable,
            variable[0] == 'S' ? "srun needs --mpi=pmix or --mpi=pmi2; " : "");
    *rank = 0;
    *size = 1;
    *self = NULL;
    return WEFT_OK;
}

static void solo_close(void *self, bool clean)
{
    (void)self, (void)clean;
}

static const weft_boot_ops_t ops = {
    .struct_size = sizeof ops,
    .open = solo_open,
    .close = solo_close,
};

WEFT_COMPONENT(boot, solo, WEFT_BOOT_VERSION, 0, 0, .summary = "one process, with no launcher",
               .ops = &ops);
