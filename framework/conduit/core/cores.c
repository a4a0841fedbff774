/*
 * Finding a free core for the progress thread. hwloc is loaded only for this, as linking it would
 * add to the start-up of every program. So its inline functions cannot be used.
 */
#include "framework/conduit/core/conduits.h"
#include "framework/conduit/transport/card.h"

#include <weft/team.h>

#include <dlfcn.h>
#include <hwloc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LIBRARY "libhwloc.so.15"

struct machine {
    __typeof__(hwloc_topology_init) *init;
    __typeof__(hwloc_topology_load) *load;
    __typeof__(hwloc_topology_destroy) *destroy;
    __typeof__(hwloc_get_obj_by_depth) *get;
    __typeof__(hwloc_get_type_depth) *depth_of;
    hwloc_topology_t topology;

    hwloc_obj_t cores[CPU_SETSIZE]; /* by processor; NULL for those that the job may not use */
};

static bool find(void *library, const char *name, void *function)
{
    void *symbol = dlsym(library, name);
    memcpy(function, &symbol, sizeof symbol);
    return symbol;
}

static bool open_machine(struct machine *machine)
{
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    return library && find(library, "hwloc_topology_init", &machine->init) &&
           find(library, "hwloc_topology_load", &machine->load) &&
           find(library, "hwloc_topology_destroy", &machine->destroy) &&
           find(library, "hwloc_get_obj_by_depth", &machine->get) &&
           find(library, "hwloc_get_type_depth", &machine->depth_of) &&
           machine->init(&machine->topology) == 0;
}

static void list_cores(struct machine *machine, const cpu_set_t *allowed)
{
    int depth = machine->depth_of(machine->topology, HWLOC_OBJ_PU);
    for (hwloc_obj_t cpu = machine->get(machine->topology, depth, 0); cpu; cpu = cpu->next_cousin)
        if (cpu->os_index < CPU_SETSIZE && CPU_ISSET(cpu->os_index, allowed))
            machine->cores[cpu->os_index] = cpu->parent->type == HWLOC_OBJ_CORE ? cpu->parent : cpu;
}

/* A core's user data says that a rank or a progress thread has it. */
static void take(hwloc_obj_t core)
{
    if (core)
        core->userdata = core;
}

/* Takes the cores on which a rank may run. Returns its core if it has just one, or else NULL. */
static hwloc_obj_t take_cores_of(struct machine *machine, const struct card_head *head)
{
    hwloc_obj_t first = machine->cores[head->first_cpu % CPU_SETSIZE];
    bool has_one = first == machine->cores[head->last_cpu % CPU_SETSIZE];
    take(first);
    for (unsigned cpu = head->first_cpu; !has_one && cpu <= head->last_cpu % CPU_SETSIZE; cpu++)
        take(machine->cores[cpu]);
    return has_one ? first : NULL;
}

static bool is_within(const struct hwloc_obj *object, const struct hwloc_obj *ancestor)
{
    while (object && object != ancestor)
        object = object->parent;
    return object;
}

static hwloc_obj_t take_nearest(const struct machine *machine, const struct hwloc_obj *core)
{
    for (const struct hwloc_obj *around = core; around; around = around->parent) {
        for (unsigned cpu = 0; cpu < CPU_SETSIZE; cpu++) {
            hwloc_obj_t other = machine->cores[cpu];
            if (is_within(other, around) && !other->userdata) {
                take(other);
                return other;
            }
        }
    }
    return NULL;
}

/* Every rank of the host deals the free cores out in the same way. */
static hwloc_obj_t deal(struct machine *machine, weft_t *w, const int *ranks, int count)
{
    hwloc_obj_t *own = calloc((size_t)count, sizeof(hwloc_obj_t));
    struct card card;
    int known = 0;
    for (; own && known < count; known++) {
        if (card_fetch(&w->conduits->first.worker.transports, ranks[known], &card) != WEFT_OK)
            break;
        own[known] = take_cores_of(machine, &card.head);
        free(card.bytes);
    }
    hwloc_obj_t dealt = NULL;
    for (int i = 0; known == count && i < count && ranks[i] <= w->job.rank; i++)
        dealt = take_nearest(machine, own[i]);
    free(own);
    return dealt;
}

/* No core has more processors than this. */
#define MAX_CORE_CPUS 8

static bool may_have_one_core(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 && CPU_COUNT(&cpus) <= MAX_CORE_CPUS &&
           CPU_COUNT(&cpus) < sysconf(_SC_NPROCESSORS_ONLN);
}

bool conduit_find_free_core(weft_t *w, cpu_set_t *cpus)
{
    const struct conduit_job *job = &w->conduits->job;
    const int *ranks;
    int count;
    cpu_set_t allowed; /* a mask that the user gave the launcher holds for the whole job */
    CPU_ZERO(cpus);
    if (!job->config->bind_thread || !may_have_one_core() || weft_host_ranks(w, &ranks, &count) ||
        sched_getaffinity(weft_launcher_pid(), sizeof allowed, &allowed) != 0 ||
        count >= CPU_COUNT(&allowed))
        return false;
    struct machine machine = {0};
    if (!open_machine(&machine)) {
        JOB_LOG(job, LOG_RARE, "leaves its progress thread on its own core: no " LIBRARY);
        return false;
    }
    if (machine.load(machine.topology) == 0)
        list_cores(&machine, &allowed);
    const struct hwloc_obj *core = deal(&machine, w, ranks, count);
    for (size_t cpu = 0; core && cpu < CPU_SETSIZE; cpu++)
        if (machine.cores[cpu] == core)
            CPU_SET(cpu, cpus);
    if (core)
        JOB_LOG(job, LOG_RARE, "binds its progress thread to core %u", core->logical_index);
    machine.destroy(machine.topology);
    return CPU_COUNT(cpus);
}
