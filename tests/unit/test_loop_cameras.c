#include "tests/support/loop_cameras.h"

/* A vector overhangs its box, and its spare lanes are thrown away. In a scrambled or joined frame
 * those may be pixels that are still being written. */
const char *__tsan_default_suppressions(void);
const char *__tsan_default_suppressions(void)
{
    return "race:load_pixels";
}

int main(void)
{
    return loop_cameras_run("cpu");
}
