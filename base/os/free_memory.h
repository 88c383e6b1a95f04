/* How much more memory the host can give. */
#pragma once

/* In bytes, without swapping; infinite if it cannot be told. */
double free_memory(void);
