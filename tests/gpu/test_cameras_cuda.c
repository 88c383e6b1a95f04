#include "tests/support/loop_cameras.h"

int main(void)
{
    return loop_cameras_run("cuda") + loop_cameras_run("cuda-launch") > 0;
}
