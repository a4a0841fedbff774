/* The table of docs/coll-scaling.md, and then those of counts.md. */
#ifndef TEST_COLL_SIMULATOR_ROWS_H
#define TEST_COLL_SIMULATOR_ROWS_H

#include "test/coll/simulator/cost.h"

struct table {
    const char *title;
    enum layout layout;
    int count;
    int hosts;
};

#define TABLES 3
extern const struct table tables[TABLES];

struct row {
    weft_coll_kind_t kind;
    uint32_t size;
    bool is_dense; /* plans may have steps for every member, so a large team takes seconds */
};

#define SMALL_SIZE 8
#define ROWS 25
extern const struct row rows[ROWS];

/* A commutative call from member 0, not in place, with even blocks. */
struct scene scene_of(const struct planners *planners, const struct placement *placement,
                      const struct row *row);

/* Lines of Markdown, without the last newline. A row's text lasts until the next call. */
extern const char table_head[];
const char *format_row(const struct scene *scene, const struct cost *cost);

#endif
