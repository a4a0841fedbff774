/* Each rank's table of recent errors. */
#include "framework/notifier/state.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct entry {
    struct list node;
    weft_fault_t fault;
    char strings[];
};

static const char *keep(char **room, const char *text)
{
    char *kept = *room;
    copy_fitted(kept, text ? text : "", WEFT_FAULT_MAX_TEXT);
    *room += strlen(kept) + 1;
    return kept;
}

static size_t room_for(const char *text)
{
    return (text ? strnlen(text, WEFT_FAULT_MAX_TEXT) : 0) + 1;
}

weft_status_t fault_add(struct notifier *notifier, weft_fault_t fault)
{
    struct entry *entry = malloc(sizeof *entry + room_for(fault.file) + room_for(fault.function) +
                                 room_for(fault.text));
    if (!entry)
        return WEFT_FAIL_MEMORY("the table of errors");
    char *room = entry->strings;
    fault.file = keep(&room, fault.file);
    fault.function = keep(&room, fault.function);
    fault.text = keep(&room, fault.text);
    fault.id = ++notifier->last_fault;
    fault.time_ns = wall_clock_ns();
    entry->fault = fault;
    list_append(&notifier->faults, &entry->node);
    if (fault.id > (uint64_t)notifier->config->errors)
        free(CONTAINER_OF(list_pop(&notifier->faults), struct entry, node));
    return WEFT_OK;
}

void faults_free(struct notifier *notifier)
{
    for (struct list *node; (node = list_pop(&notifier->faults));)
        free(CONTAINER_OF(node, struct entry, node));
}

static weft_status_t record(weft_t *w, weft_fault_t fault, uint64_t *id)
{
    NOTIFIER_ENTER(w);
    if (!fault.text)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "the text of an error cannot be NULL");
    if (fault.cause > notifier->last_fault)
        return WEFT_FAIL(WEFT_ERR_ARGUMENT, "the cause is not the id of one of this rank's errors");
    weft_status_t status = fault_add(notifier, fault);
    if (!status)
        *id = notifier->last_fault;
    return status;
}

uint64_t weft_fault_record_text(weft_t *w, int code, uint64_t cause, const char *file, int line,
                                const char *function, const char *text)
{
    weft_fault_t fault = {.cause = cause,
                          .file = file,
                          .function = function,
                          .text = text,
                          .line = line,
                          .code = code};
    uint64_t id = 0;
    record(w, fault, &id);
    return id;
}

uint64_t weft_fault_record(weft_t *w, int code, uint64_t cause, const char *file, int line,
                           const char *function, const char *format, ...)
{
    char text[WEFT_FAULT_MAX_TEXT + 2] = "";
    va_list args;
    va_start(args, format);
    if (format)
        vsnprintf(text, sizeof text, format, args);
    va_end(args);
    return weft_fault_record_text(w, code, cause, file, line, function, format ? text : NULL);
}

/* The fields of an error's row, in their order: numbers, and then strings. */
enum {
    ID,
    CAUSE,
    TIME,
    CODE,
    LINE,
    NUMBERS
};
enum {
    FILE_NAME,
    FUNCTION,
    TEXT,
    STRINGS
};

weft_status_t faults_report(struct notifier *notifier, weft_buffer_t *report)
{
    LIST_EACH (node, &notifier->faults) {
        const weft_fault_t *fault = &CONTAINER_OF(node, struct entry, node)->fault;
        const struct field fields[NUMBERS + STRINGS + 1] = {
            [ID] = {"id", .number = (int64_t)fault->id},
            [CAUSE] = {"cause", .number = (int64_t)fault->cause},
            [TIME] = {"time_ns", .number = (int64_t)fault->time_ns},
            [CODE] = {"code", .number = fault->code},
            [LINE] = {"line", .number = fault->line},
            [NUMBERS + FILE_NAME] = {"file", .text = fault->file},
            [NUMBERS + FUNCTION] = {"function", .text = fault->function},
            [NUMBERS + TEXT] = {"text", .text = fault->text},
        };
        weft_status_t status = report_row(notifier->w, report, "error", fields);
        if (status)
            return status;
    }
    return WEFT_OK;
}

struct reader {
    weft_fault_fn *fn;
    void *user;
    weft_status_t status;
};

static weft_status_t read_row(const struct reader *reader, int rank, weft_buffer_t *row)
{
    int64_t numbers[NUMBERS];
    char *strings[STRINGS] = {0};
    weft_status_t status = WEFT_OK;
    for (int i = 0; i < NUMBERS + STRINGS && !status; i++) {
        status = weft_dss_skip(row);
        if (!status)
            status = i < NUMBERS ? WEFT_UNPACK(row, &numbers[i])
                                 : WEFT_UNPACK(row, &strings[i - NUMBERS]);
    }
    if (!status) {
        const weft_fault_t fault = {
            .struct_size = sizeof fault,
            .id = (uint64_t)numbers[ID],
            .cause = (uint64_t)numbers[CAUSE],
            .time_ns = (uint64_t)numbers[TIME],
            .file = strings[FILE_NAME],
            .function = strings[FUNCTION],
            .text = strings[TEXT],
            .line = (int)numbers[LINE],
            .code = (int)numbers[CODE],
            .rank = rank,
        };
        reader->fn(&fault, reader->user);
    }
    for (int i = 0; i < STRINGS; i++)
        free(strings[i]);
    return status;
}

static void read_table(int rank, weft_status_t status, weft_buffer_t *report, void *user)
{
    struct reader *reader = user;
    while (!status && !reader->status && weft_buffer_unread(report)) {
        weft_buffer_t *row = NULL;
        reader->status = weft_dss_skip(report);
        if (!reader->status)
            reader->status = weft_dss_unpack(report, &row, NULL, WEFT_TYPE_BUFFER);
        if (!reader->status)
            reader->status = read_row(reader, rank, row);
        weft_buffer_destroy(row);
    }
}

weft_status_t weft_fault_collect(weft_t *w, weft_name_t from, int timeout_ms, weft_fault_fn *fn,
                                 void *user)
{
    struct reader reader = {.fn = fn, .user = user};
    weft_status_t status =
        collect(w, QUESTION_FAULTS, from, timeout_ms, fn ? read_table : NULL, &reader);
    return status ? status : reader.status;
}
