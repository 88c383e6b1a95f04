#pragma once

#include "tools/report/timeline.h"

#include <stdio.h>

/* The night in numbers, as `aortc report --json` gives them. */
json_t *page_summary(const struct timeline *timeline);

/* It has no script, and needs no other file. */
void page_write(FILE *file, const struct timeline *timeline, const json_t *summary,
                const char *folder);
