/* The other processes that use a GPU. */
#pragma once

#include <stdbool.h>

#define NVML_NAME "libnvidia-ml.so.1"
#define GPU_USERS_NAMED 8

struct gpu_users {
    bool known; /* the driver told */
    int count;
    unsigned pids[GPU_USERS_NAMED];
};

struct gpu_users gpu_users_find(const char *nvml_name, const char *pci_address);
