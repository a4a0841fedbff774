/*
 * Prints the tables of docs/coll-scaling.md and counts.md, under the settings of the environment.
 * With --time, each row is followed by the processor time that a member takes to make one plan.
 */
#include "test/coll/simulator/rows.h"

#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    const bool timed = argc == 2 && strcmp(argv[1], "--time") == 0;
    if (argc > 1 && !timed) {
        fprintf(stderr, "usage: %s [--time]\n", argv[0]);
        return 2;
    }
    static struct placement placement;
    struct components components;
    components_init(&components, NULL);
    for (const struct table *table = tables; table < tables + TABLES; table++) {
        place(&placement, table->layout, table->count, table->hosts);
        printf("\n## %s, simulated\n\n%s\n", table->title, table_head);
        for (const struct row *row = rows; row < rows + ROWS; row++) {
            const struct scene scene = scene_of(&components.planners, &placement, row);
            const struct cost cost = cost_of(&scene);
            fputs(format_row(&scene, &cost), stdout);
            if (timed)
                printf(" %.0f us", cost.planning_seconds * 1e6);
            putchar('\n');
        }
    }
    components_fini(&components);
    return 0;
}
