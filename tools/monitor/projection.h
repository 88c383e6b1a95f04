/* From a record's slopes and command to the amounts of some modes. */
#pragma once

#include "tools/monitor/monitor.h"

/* It begins as zeros. */
struct projection {
    uint64_t sources[3]; /* the stamps of what it was made from */
    int modes;           /* may be 0 */
    float *of_slopes;    /* (modes, slopes): the residual */
    float *of_command;   /* (modes, actuators): the correction; or NULL */
    const char *basis, *unit;
    char note[1200]; /* what the modes are, for the user */
};

/* Makes it anew if the boxes, control.modes or control.matrix have changed. Without those two, the
 * modes are Zernike's, fitted to the first sensor's slopes. */
void projection_update(struct projection *projection, const struct monitor *monitor);

/* Those Zernikes, whatever there is. It reads no file. */
void projection_update_zernikes(struct projection *projection, const struct monitor *monitor);

void projection_free(struct projection *projection); /* leaves it zeroed */
