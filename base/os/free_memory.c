#include "base/os/free_memory.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

double free_memory(void)
{
    static const char label[] = "MemAvailable:";
    double bytes = INFINITY;
    char line[128];
    FILE *file = fopen("/proc/meminfo", "re");
    while (file && fgets(line, sizeof line, file))
        if (strncmp(line, label, strlen(label)) == 0)
            bytes = 1024 * strtod(line + strlen(label), NULL);
    if (file)
        fclose(file);
    return bytes;
}
