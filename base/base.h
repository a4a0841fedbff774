/*
 * The inside of the base. Making one goes through its files in this order:
 *
 *   sources.c   gathers settings, as text, from the options, the environment and files
 *   params.c    binds them to the rows of parameter tables
 *   discover.c  finds components by their notes
 *   select.c    applies include and exclude lists; later, tries the components in order
 *   load.c      loads and opens a component, when it is first needed
 *
 * A step notes what is wrong and carries on, so that the user sees every mistake at once;
 * mca_verdict then turns the notes into a status.
 */
#ifndef BASE_BASE_H
#define BASE_BASE_H

#include "base/arena.h"
#include "base/guess.h"
#include "util/span.h"

#include <weft/component/loop.h>
#include <weft/mca.h>

#define REFUSE(...) WEFT_FAIL(WEFT_ERR_COMPONENT, __VA_ARGS__)

/* A name and value from one source. */
struct setting {
    const char *name; /* in lower case */
    const char *value;
    const char *origin;
    weft_source_t source;
    size_t file; /* its file's place in mca_base_param_files */
    bool used;   /* a parameter took it, or the user was told that none did */
};

/* Messages, one a line. Past a limit they are only counted. */
struct messages {
    const char *text;
    size_t count;
};

struct weft_component {
    weft_framework_t *framework;
    const char *name;
    const char *owner; /* "<framework>_<name>" */
    const char *path;  /* NULL if it is built in or missing */
    bool builtin;
    bool usable;    /* as far as its note tells; at most one of a name is */
    bool duplicate; /* refused only because another came first */
    bool named;
    bool permitted;
    bool warned;
    uint32_t flags;
    char variable[WEFT_COMPONENT_NAME_SIZE]; /* that must be set for it to apply, or "" */
    int64_t priority;
    weft_outcome_t outcome;
    const char *reason;

    /* Set by the first attempt to load it. */
    bool tried;
    weft_status_t load_status;
    const char *load_error;
    weft_component_desc_t desc;
    void *config;
};

struct framework_settings {
    const char *const *selection;
    int64_t verbose;
};

struct weft_framework {
    weft_mca_t *mca;
    weft_framework_desc_t desc;
    struct framework_settings settings;
    void *config;
    struct vector components;
};

struct mca_settings {
    const char *const *param_files;
    const char *const *component_path;
    bool user_components;
    bool strict;
};

struct weft_mca {
    struct arena arena;
    const char *prefix;
    const char *user_folder; /* NULL if there is no home, or the user is not trusted */
    const char *site_folder;
    const char *component_folder;
    bool secure;  /* setuid or the like */
    bool partial; /* WEFT_MCA_PARTIAL */
    struct mca_settings own;

    struct vector settings;
    struct vector params; /* of weft_param_info_t */
    struct vector places;
    struct vector frameworks;
    struct messages errors;
    struct messages warnings;
};

/* messages.c */

#define MAX_MESSAGES 20

void messages_add(weft_mca_t *mca, struct messages *messages, const char *format, ...)
    WEFT_PRINTF(3);
#define mca_error(mca, ...) messages_add(mca, &(mca)->errors, __VA_ARGS__)
#define mca_warn(mca, ...) messages_add(mca, &(mca)->warnings, __VA_ARGS__)

/* Where a setting that has no effect is reported: mca_base_strict decides. */
struct messages *mca_doubts(weft_mca_t *mca);

/* Fails if memory ran out, or with the errors noted since the last verdict. */
weft_status_t mca_verdict(weft_mca_t *mca);

void mca_print_warnings(weft_mca_t *mca);

/* Records a file or folder that was tried. */
void mca_add_place(weft_mca_t *mca, weft_place_kind_t kind, const char *path, const char *state);

/* Traces selection, if the framework is verbose; with the time since `start_ns`, unless it is 0. */
void mca_trace(const weft_framework_t *framework, uint64_t start_ns, const char *format, ...)
    WEFT_PRINTF(3);

/* sources.c */

/* Reads all but the files that mca_base_param_files names, which wait until it is bound. */
void sources_read(weft_mca_t *mca, const char *const *program_settings);
void sources_read_named(weft_mca_t *mca);

/* A name as typed, without a pasted prefix and in lower case. */
const char *sources_clean_name(weft_mca_t *mca, struct span name);

/* A path as typed, with a leading "~/" made the home folder. */
const char *sources_expand(weft_mca_t *mca, const char *path);

/* params.c */

/* Whose parameters a table holds, and the struct that they fill. */
struct owner {
    const char *prefix;
    const char *framework;
    const char *component;
    void *config;
    size_t config_size;
};

/* Binds one row, which is copied; a row named "" takes the owner's prefix for its name. */
void params_bind_row(weft_mca_t *mca, const struct owner *owner, const weft_param_t *row);

/* Binds a table from outside the base. Returns NULL, or what is wrong with the table itself. */
const char *params_bind(weft_mca_t *mca, const struct owner *owner, const weft_param_t *rows,
                        size_t row_size);

/* Reports unused settings: those of `component`, or, if it is NULL, those of no component. */
void params_report_unused(weft_mca_t *mca, const weft_component_t *component);

/* discover.c */

void discover_components(weft_mca_t *mca);

/* The component that a name stands for: the usable one, if there is one. Or NULL. */
weft_component_t *discover_find(const weft_framework_t *framework, const char *name);

/* select.c */

/* Binds priorities, sorts, and gives each component its first outcome. */
void select_prepare(weft_framework_t *framework);

/* component.c: weft_component_record, traced as mca_trace would. */
void component_record(weft_component_t *component, weft_outcome_t outcome, const char *reason,
                      uint64_t start_ns);

#endif
