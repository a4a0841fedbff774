/*
 * A program with a framework of its own, under its own prefix, on Weft's base alone. It prints a
 * checksum of its input, computed by whichever component is chosen:
 *
 *   printf abc | acme-sum
 *   printf abc | ACME_MCA_sum=fnv ACME_MCA_sum_base_verbose=1 acme-sum
 *
 * It also reads ~/.acme/mca-params.conf, and finds components in ~/.acme/components.
 */
#include "sum.h"

#include <weft/mca.h>

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>

static const weft_framework_desc_t sum_framework = {.struct_size = sizeof sum_framework,
                                                    .param_size = sizeof(weft_param_t),
                                                    .name = "sum",
                                                    .summary = "checksums",
                                                    .version = ACME_SUM_VERSION};

static weft_status_t open_sum(weft_component_t *component, void *user)
{
    acme_sum_ops_t *ops = user;
    weft_component_ops(component, ops, sizeof *ops);
    if (!ops->start || !ops->add)
        return WEFT_FAIL(WEFT_ERR_COMPONENT, "it needs both start and add");
    return WEFT_OK;
}

int main(void)
{
    char *program = realpath("/proc/self/exe", NULL);
    const weft_framework_desc_t *frameworks[] = {&sum_framework, NULL};
    const weft_mca_options_t options = {.struct_size = sizeof options,
                                        .prefix = "acme",
                                        .frameworks = frameworks,
                                        .component_folder = program ? dirname(program) : NULL,
                                        .site_folder = "/etc"};
    weft_mca_t *mca = NULL;
    weft_component_t *chosen = NULL;
    acme_sum_ops_t ops;
    weft_status_t status = weft_mca_create(&mca, &options);
    if (status == WEFT_OK)
        status = weft_framework_select(weft_mca_framework(mca, "sum"), open_sum, &ops, &chosen);

    if (status == WEFT_OK) {
        uint32_t sum = ops.start(chosen);
        for (int byte; (byte = getchar()) != EOF;)
            sum = ops.add(sum, (uint8_t)byte);
        printf("%s %08x\n", weft_component_name(chosen), sum);
    } else {
        fprintf(stderr, "acme-sum: %s\n", weft_last_error());
    }
    weft_mca_destroy(mca);
    free(program);
    return status == WEFT_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
