/* Registers that every GigE Vision camera has, whatever its GenICam description says. */
#pragma once

#define CONTROL_PORT 3956

#define REGISTER_PRIVILEGE 0x0a00
#define PRIVILEGE_HELD 3 /* the bits for control and for exclusive access */

/* Of the first stream channel. */
#define REGISTER_STREAM_PORT 0x0d00 /* in the low half; 0 closes the channel */
#define REGISTER_STREAM_ADDRESS 0x0d18
