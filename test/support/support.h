/*
 * What every test program shares. Each test runs in its own process and in a fresh folder, which is
 * also its HOME, with no WEFT_ variable set and the built tools first in PATH. $BUILD and $SOURCE
 * name the two trees.
 */
#ifndef TEST_SUPPORT_SUPPORT_H
#define TEST_SUPPORT_SUPPORT_H

#include "test/support/count.h"

#include <weft/status.h>

#include <check.h>
#include <stdbool.h>

/* The program defines this. */
Suite *test_suite(void);

/* For test_suite(): skip the whole program, at once or unless a command in sh succeeds. */
_Noreturn void skip(const char *reason);
void require(const char *command, const char *reason);

/* For test_suite(): whether TEST_ALL=1 asks for slow cases. If not, says that these are skipped. */
bool wants_slow(const char *cases);

/* Adds a case with the fresh folder and a timeout that only a hang reaches. */
TCase *test_case(Suite *suite, const char *name);

/* Valid until the test ends. */
struct result {
    int status; /* the exit status, or 128 plus the signal */
    const char *command;
    const char *out;
    const char *err;
};

/* Runs a shell command, with no input. A pipeline fails if any command in it does. */
struct result run(const char *format, ...) WEFT_PRINTF(1);

/* The standard output of a command that must succeed. */
#define output_of(...) output_at(__FILE__, __LINE__, run(__VA_ARGS__))

/* Writes a file, making its folders. */
void write_file(const char *path, const char *text);

/* A repeatable sequence for property tests. */
uint64_t next_random(uint64_t *seed);

const char *output_at(const char *file, int line, struct result result);
void assert_status_at(const char *file, int line, struct result result, int status);
void assert_has_at(const char *file, int line, const char *text, const char *part, bool wanted);

#define assert_status(result, status) assert_status_at(__FILE__, __LINE__, result, status)
#define assert_has(text, part) assert_has_at(__FILE__, __LINE__, text, part, true)
#define assert_lacks(text, part) assert_has_at(__FILE__, __LINE__, text, part, false)
#define assert_ok(call) ck_assert_msg((call) == WEFT_OK, "%s: %s", #call, weft_last_error())

#endif
