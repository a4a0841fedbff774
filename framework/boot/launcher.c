/* Finding the launcher's process among this one's ancestors. */
#include <weft/component/job.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static FILE *open_proc(pid_t pid, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return fopen(path, "re");
}

/* Returns whether a process was started with the value that this one has for a variable. */
static bool shares_variable(pid_t pid, const char *name, const char *value)
{
    FILE *file = open_proc(pid, "environ");
    if (!file)
        return false;
    size_t length = strlen(name);
    char *entry = NULL;
    size_t size = 0;
    bool found = false;
    while (!found && getdelim(&entry, &size, '\0', file) > 0)
        found = strncmp(entry, name, length) == 0 && entry[length] == '=' &&
                strcmp(entry + length + 1, value) == 0;
    free(entry);
    fclose(file);
    return found;
}

static pid_t parent_of(pid_t pid)
{
    FILE *file = open_proc(pid, "status");
    if (!file)
        return 0;
    static const char label[] = "PPid:";
    pid_t parent = 0;
    for (char line[128]; !parent && fgets(line, sizeof line, file);)
        if (strncmp(line, label, sizeof label - 1) == 0)
            parent = (pid_t)strtol(line + sizeof label - 1, NULL, 10);
    fclose(file);
    return parent;
}

/* Whatever stands between the launcher and a rank has the variables that the launcher has set. */
pid_t weft_launcher_pid(void)
{
    const char *name = getenv("PMIX_NAMESPACE") ? "PMIX_NAMESPACE" : "PMI_RANK";
    const char *value = getenv(name);
    pid_t pid = value ? getppid() : 0;
    while (pid && shares_variable(pid, name, value))
        pid = parent_of(pid);
    return pid;
}
