/* --why: joins the job, in a child, and shows what each framework chose. */
#include "tools/common/tool.h"
#include "tools/info/child.h"
#include "tools/info/info.h"
#include "tools/info/json.h"
#include "tools/info/print.h"
#include "tools/info/text.h"

#include <weft/weft.h>

#include <string.h>

/* Opening a fabric may take far longer than loading its library. */
#define OPEN_PATIENCE_S 60

struct attempt {
    const struct survey *survey;
    const char *conduit; /* the only one to permit, or NULL */
};

static void put_peers(FILE *out, weft_t *w)
{
    for (int rank = 1; rank < weft_size(w); rank++) {
        const char *conduit = "none";
        char *text = NULL;
        weft_peer_conduit(w, rank, &conduit);
        child_put(out, conduit);
        child_put(out, weft_peer_explain(w, rank, &text) == WEFT_OK ? text : weft_last_error());
        free(text);
    }
}

/*
 * Writes the error, if any. Rank 0 adds the job's size, each component's outcome and reason, and
 * each peer's conduit and explanation.
 */
static void join_in_child(FILE *out, void *user)
{
    const struct attempt *attempt = user;
    /* A launcher serves a rank only once. */
    const char *alone[] = {
        "boot=solo", text_format("conduit=%s", attempt->conduit ? attempt->conduit : ""), NULL};
    weft_options_t options = WEFT_OPTIONS_INIT;
    options.settings = attempt->conduit ? alone : NULL;
    if (attempt->conduit && !freopen("/dev/null", "w", stderr)) /* its warnings have been seen */
        return;
    weft_t *w;
    if (weft_init(&w, &options) != WEFT_OK) {
        child_put(out, weft_last_error());
        return;
    }
    child_put(out, "");
    if (weft_rank(w) == 0) {
        child_put(out, text_format("%d", weft_size(w)));
        for (const struct component *at = attempt->survey->components; at; at = at->next) {
            const weft_component_t *twin =
                at->ranked ? component_named(w, at->framework, at->name) : NULL;
            child_put(out, text_format("%d", twin ? weft_component_outcome(twin) : at->outcome));
            child_put(out, twin ? weft_component_reason(twin) : at->reason);
        }
        put_peers(out, w);
    }
    weft_finalize(w);
}

static void take_outcome(struct child_result *result, struct component *component)
{
    component->outcome = (weft_outcome_t)strtol(child_take(result), NULL, 10);
    component->reason = child_take(result);
}

/* A job of one rank opens no conduit that is not named, so name this one in a job of its own. */
static void try_conduit(const struct survey *survey, struct component *component)
{
    struct attempt attempt = {survey, component->name};
    struct child_result result = child_run(join_in_child, &attempt, OPEN_PATIENCE_S);
    const char *error = child_take(&result);
    component->alone = true;
    component->crashed = result.fate != NULL;
    if (result.fate || *error) {
        component->outcome = WEFT_OUTCOME_FAILED;
        component->reason =
            result.fate ? text_format("the process that opened it %s", result.fate) : error;
        return;
    }
    child_take(&result); /* the size, and then the components up to this one */
    for (const struct component *at = survey->components; at != component->next; at = at->next)
        take_outcome(&result, component);
    if (component->outcome == WEFT_OUTCOME_SELECTED)
        component->reason = "it opens on this host";
}

static void show_peers(struct child_result *result, enum format format, json_t *root)
{
    json_t *peers = json_add_array(root, "peers");
    for (int rank = 1; result->next < result->end; rank++) {
        json_t *peer = json_add_object(peers);
        json_object_set_new(peer, "rank", json_integer(rank));
        json_put_text(peer, "conduit", child_take(result));
        char *lines = text_format("%s", child_take(result));
        json_put_text(peer, "explanation", lines);
        for (const char *line; format == FORMAT_TEXT && (line = strsep(&lines, "\n"));) {
            size_t indent = strspn(line, " ");
            if (line[indent]) {
                print_at(2 + indent, STYLE_PLAIN, line + indent);
                print_end();
            }
        }
    }
}

static void show_job(struct survey *survey, struct child_result *result, enum format format)
{
    long size = strtol(child_take(result), NULL, 10);
    for (struct component *at = survey->components; at; at = at->next) {
        take_outcome(result, at);
        bool untried = at->outcome == WEFT_OUTCOME_CANDIDATE;
        if (size == 1 && strcmp(at->framework, "conduit") == 0 &&
            (untried || at->outcome == WEFT_OUTCOME_UNNEEDED))
            try_conduit(survey, at);
        else if (untried)
            at->reason = "tried, in this order, on first use";
    }

    json_t *root = json_root();
    json_object_set_new(root, "size", json_integer(size));
    show_components(survey, format, root);
    if (format == FORMAT_TEXT) {
        print_end();
        if (size > 1)
            print_at(0, STYLE_BOLD, "The peers of rank 0:");
        else
            print_at(0, STYLE_PLAIN,
                     "A job of one rank has no peers. To see which conduit serves each, run this "
                     "under a launcher: weft-run -n 2 weft-info --why");
        print_end();
    }
    show_peers(result, format, root);
    json_finish(root, format == FORMAT_JSON);
}

int info_why(enum format format)
{
    struct survey survey;
    survey_begin(&survey);
    survey.warnings = survey.errors = ""; /* the job reports these, once */
    struct attempt attempt = {&survey, NULL};
    struct child_result result = child_run(join_in_child, &attempt, 0);
    survey.errors = child_take(&result);
    if (result.fate) {
        survey_probe_all(&survey);
        survey.errors =
            text_format("%sthe process that joined the job %s\n", survey.errors, result.fate);
        json_t *root = json_root();
        show_components(&survey, format, root);
        json_finish(root, format == FORMAT_JSON);
    } else if (result.next < result.end) {
        show_job(&survey, &result, format);
    }
    return survey_end(&survey);
}
