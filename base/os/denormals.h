/* Denormal numbers slow arithmetic a hundredfold, so real-time threads take them for zero. */
#pragma once

#include <stdint.h>

/* For the calling thread. Returns its former mode. */
uint64_t denormals_flush(void);
void denormals_restore(uint64_t mode);
