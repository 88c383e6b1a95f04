#include "base/os/topology.h"

#include <hwloc.h>
#include <hwloc/glibc-sched.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static hwloc_topology_t machine; /* NULL if it cannot be had */

/* hwloc must not visit each core to question it, since some are the loop's. */
static void load_machine(void)
{
    hwloc_topology_t loaded;
    if (hwloc_topology_init(&loaded) != 0)
        return;
    hwloc_topology_set_flags(loaded, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED |
                                         HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
    hwloc_topology_set_cache_types_filter(loaded, HWLOC_TYPE_FILTER_KEEP_NONE);
    if (hwloc_topology_load(loaded) == 0)
        machine = loaded;
    else
        hwloc_topology_destroy(loaded);
}

static hwloc_obj_t find_core(int core)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_machine);
    return machine && core >= 0 ? hwloc_get_pu_obj_by_os_index(machine, core) : NULL;
}

static cpu_set_t to_set(hwloc_const_bitmap_t bitmap)
{
    cpu_set_t cores = {0};
    for (int core = 0; core < CPU_SETSIZE; core++)
        if (hwloc_bitmap_isset(bitmap, core))
            CPU_SET(core, &cores);
    return cores;
}

cpu_set_t topology_siblings(int core)
{
    hwloc_obj_t found = find_core(core);
    cpu_set_t siblings = {0};
    if (found && found->parent->type == HWLOC_OBJ_CORE)
        siblings = to_set(found->parent->cpuset);
    CPU_SET(core, &siblings);
    return siblings;
}

int topology_core_node(int core)
{
    hwloc_obj_t found = find_core(core);
    return found ? hwloc_bitmap_first(found->nodeset) : -1;
}

/* hwloc would walk every bus, and load its GPU plugins, for this one number. */
int topology_pci_node(const char *root, const char *address)
{
    char path[PATH_MAX], line[16];
    snprintf(path, sizeof path, "%s/sys/bus/pci/devices/%s/numa_node", root, address);
    FILE *file = fopen(path, "re");
    if (!file)
        return -1;
    int node = fgets(line, sizeof line, file) ? (int)strtol(line, NULL, 10) : -1;
    fclose(file);
    return node;
}

cpu_set_t topology_node_cores(int node)
{
    cpu_set_t cores = {0};
    for (int core = 0; node >= 0 && core < CPU_SETSIZE; core++)
        if (topology_core_node(core) == node)
            CPU_SET(core, &cores);
    return cores;
}

cpu_set_t topology_without(const cpu_set_t *cores, const cpu_set_t *removed)
{
    cpu_set_t rest;
    CPU_AND(&rest, cores, removed);
    CPU_XOR(&rest, cores, &rest);
    return rest;
}

cpu_set_t topology_parse_list(const char *text)
{
    hwloc_bitmap_t bitmap = hwloc_bitmap_alloc();
    cpu_set_t cores = {0};
    if (bitmap && hwloc_bitmap_list_sscanf(bitmap, text) == 0)
        cores = to_set(bitmap);
    hwloc_bitmap_free(bitmap);
    return cores;
}

void topology_format_list(char *text, size_t size, const cpu_set_t *cores)
{
    hwloc_bitmap_t bitmap = hwloc_bitmap_alloc();
    *text = '\0';
    if (!bitmap)
        return;
    hwloc_cpuset_from_glibc_sched_affinity(NULL, bitmap, cores, sizeof *cores);
    hwloc_bitmap_list_snprintf(text, size, bitmap);
    hwloc_bitmap_free(bitmap);
}
