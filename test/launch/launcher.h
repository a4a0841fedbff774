/* What must hold under any launcher, with four ranks on two test hosts. */
#ifndef TEST_LAUNCH_LAUNCHER_H
#define TEST_LAUNCH_LAUNCHER_H

#include "test/launch/script.h"

struct launcher {
    const char *name;
    const char *boot;
    const char *prepare; /* what runs the whole job script on the test hosts, or "" */
    const char *command; /* to which the program is added */
    bool loses_abort_code;
};

/* Adds a case. Skips the program if the hosts cannot be made. */
TCase *launcher_case(Suite *suite, const struct launcher *launcher);

/* Runs a script on the hosts, where $launch starts a job. */
struct result launcher_run(const struct launcher *launcher, const char *script);

#endif
