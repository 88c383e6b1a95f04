/* Which cores share hardware. A core is Linux's "CPU": one hyperthread, by its number. The first
 * call asks hwloc, which allocates and reads files, so none is for a real-time thread. */
#pragma once

#include <sched.h>

/* The hyperthreads of a physical core, this one included. */
cpu_set_t topology_siblings(int core);

/* NUMA nodes; -1 where it is not known. `root` is what /sys is under, usually "". */
int topology_core_node(int core);
int topology_pci_node(const char *root, const char *address);

/* Empty for a node that is not known. */
cpu_set_t topology_node_cores(int node);

cpu_set_t topology_without(const cpu_set_t *cores, const cpu_set_t *removed);

/* The kernel's form of a set, as in 4-7,10. */
cpu_set_t topology_parse_list(const char *text);
void topology_format_list(char *text, size_t size, const cpu_set_t *cores);
