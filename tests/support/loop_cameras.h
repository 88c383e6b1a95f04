/* The whole loop behind cameras that scramble their pixels, lend their memory, or are several. */
#pragma once

/* Returns how many tests failed on that engine. */
int loop_cameras_run(char *engine);
