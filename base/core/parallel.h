/* Shares a long loop among as many ordinary threads as BLAS has. They inherit the caller's cores
 * and priority. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* So many values repay the start of a thread. */
#define PARALLEL_PART ((size_t)1 << 19)

/* For the items from `first` up to `end`. Returns whether it succeeded. */
typedef bool parallel_work(void *context, int first, int end);

/* Does `count` items, and returns whether every part succeeded. `values` is about how many each
 * item touches; a loop of one part stays in the calling thread. The caller takes parts too, so the
 * work is done even if no thread can start. */
bool parallel_run(int count, size_t values, parallel_work *work, void *context);
