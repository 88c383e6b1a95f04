/* Shares long arithmetic among ordinary threads, which inherit the caller's cores and priority. */
#pragma once

/* Calls `work` once for each part, on up to so many threads, and returns when all are done. The
 * caller is one of them, so the work is done even if no other can start. */
void parallel_run(int parts, int threads, void (*work)(void *context, int part), void *context);
