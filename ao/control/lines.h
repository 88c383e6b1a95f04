/* Finds vibrations in the modes' open-loop motion, where they show whether they are corrected or
 * not. Frequencies are in cycles for each frame. docs/how-to/vibrations.md has the rules. */
#pragma once

#include "ao/control/law_spec.h"
#include "ao/control/series.h"

#define LINES_FRAMES 512 /* of a spectrum */
#define LINES_BINS (LINES_FRAMES / 2)
#define LINES_MODES 12 /* that are watched: the low orders */
#define LINES_AGES 3   /* spectra, each half its length before the next */

struct line {
    double frequency;        /* over the latest spectrum */
    double drift;            /* of that, for each frame */
    double strength;         /* as a part of the residual's mean square */
    bool holds[LINES_MODES]; /* whether each watched mode has it */
    int known;               /* the index of the known frequency that it continues, or -1 */
};

struct lines {
    int mode_count, modes[LINES_MODES];
    int ages;

    /* Of the change from frame to frame, which is far flatter than the motion: the mean square in
     * each bin, as a part of the residual's. The latest comes first. */
    double spectra[LINES_AGES][LINES_MODES][LINES_BINS];

    int count;
    struct line found[LAW_MAX_VIBRATIONS]; /* the strongest first */
};

/* Up to LINES_AGES. A gap breaks a line's phase, which shifts its peak, so none lies across one;
 * unless gaps are so common that there would never be any. */
int lines_count_spectra(const struct series *series);

/* The series has a spectrum at least. `known` are the lines that are being rejected, or 0: it
 * takes less to keep one than to find one. */
void lines_find(struct lines *lines, const struct series *series,
                const double known[LAW_MAX_VIBRATIONS]);

/* A watched mode's spectra, moved on by a line's drift. So it shows how far the line strays from
 * what is foreseen. */
void lines_mean_spectrum(double *spectrum, const struct lines *lines, int line, int watched);
