#include "base/os/denormals.h"

#if defined(__x86_64__)
#define FLUSH_BITS 0x8040 /* of MXCSR: flush to zero, denormals are zero */

static uint64_t read_mode(void)
{
    return __builtin_ia32_stmxcsr();
}

void denormals_restore(uint64_t mode)
{
    __builtin_ia32_ldmxcsr((unsigned)mode);
}
#else
#define FLUSH_BITS 0 /* 64-bit ARM and POWER take denormals at or near full speed */

static uint64_t read_mode(void)
{
    return 0;
}

void denormals_restore(uint64_t mode)
{
    (void)mode;
}
#endif

uint64_t denormals_flush(void)
{
    uint64_t mode = read_mode();
    denormals_restore(mode | FLUSH_BITS);
    return mode;
}
