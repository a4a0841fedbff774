/*
 * probe LIBRARY: joins a job as an interpreter's extension would, through a libweft opened
 * RTLD_LOCAL. After a barrier it prints its parameters, as `weft-info --parsable` names them, and
 * the files that it has mapped.
 */
#include <weft/component/job.h>
#include <weft/weft.h>

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#define CALL(function) ((__typeof__(function) *)dlsym(library, #function))

static void *library;

static void check(weft_status_t status)
{
    if (status == WEFT_OK)
        return;
    fprintf(stderr, "probe: %s\n", CALL(weft_last_error)());
    _exit(EXIT_FAILURE);
}

static void print_params(const weft_mca_t *mca)
{
    const weft_param_info_t *param;
    for (size_t i = 0; (param = CALL(weft_mca_param)(mca, i)); i++) {
        printf("param:%s:value:%s\n", param->name, param->value);
        printf("param:%s:origin:%s\n", param->name, param->origin);
    }
}

static void print_maps(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return;
    for (char line[PATH_MAX]; fgets(line, sizeof line, maps);)
        printf("map:%s", line);
    fclose(maps);
}

int main(int argc, char **argv)
{
    library = argc == 2 ? dlopen(argv[1], RTLD_LAZY | RTLD_LOCAL) : NULL;
    if (!library || dlsym(RTLD_DEFAULT, "weft_init")) {
        fprintf(stderr, "probe: %s\n", library ? "libweft's names are global" : dlerror());
        return EXIT_FAILURE;
    }
    weft_t *w;
    weft_ep_t *ep;
    check(CALL(weft_init)(&w, NULL));
    check(CALL(weft_ep_create)(w, &ep));
    check(CALL(weft_ep_enable)(ep));
    check(CALL(weft_barrier)(ep, NULL));
    if (CALL(weft_rank)(w) == 0) {
        printf("secure:%lu\n", getauxval(AT_SECURE));
        print_params(CALL(weft_mca)(w));
        print_maps();
    }
    check(CALL(weft_finalize)(w));
    fflush(stdout);
    _exit(EXIT_SUCCESS); /* LeakSanitizer cannot examine a setuid process */
}
