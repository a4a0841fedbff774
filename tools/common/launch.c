/* Lets a tool that needs several ranks start them itself. */
#include "tools/common/tool.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

bool tool_launched(void)
{
    return getenv("PMI_FD") || getenv("PMI_RANK") || getenv("PMIX_RANK");
}

void tool_launch(int ranks, char *const *args)
{
    size_t count = 0;
    while (args[count])
        count++;
    char number[16];
    snprintf(number, sizeof number, "%d", ranks);
    char *head[] = {tool_sibling("weft-run"), "-n", number, realpath("/proc/self/exe", NULL)};
    char **argv = calloc(1, sizeof head + (count + 1) * sizeof *args);
    if (!argv || !head[3])
        tool_fail("cannot start ranks: %s", strerror(errno));
    memcpy(mempcpy(argv, head, sizeof head), args, count * sizeof *args);
    execv(argv[0], argv);
    tool_fail("cannot run %s: %s", argv[0], strerror(errno));
}
