/* Whether the wavefront stood still while its slopes were averaged. */
#include "ao/estimate/slope_statistics.h"
#include "tools/calibrate/measure.h"

#define SUSPECT 0.25    /* of those limits */
#define LONG_FRAMES 512 /* tell slow turbulence from the air of a lab */

/* `worst` is the largest wander, as a part of its limit. */
static bool judge(struct calibration *run, const struct average *slopes, double *worst,
                  struct error *error)
{
    *worst = 0;
    for (const struct layout_sensor *sensor = run->layout.sensors;
         sensor < run->layout.sensors + run->layout.sensor_count; sensor++) {
        double wander = wander_rms(slopes->wanders + sensor->first_slope, sensor->slopes);
        if (!calibrate_is_chosen(run, sensor))
            continue;
        double limit = slopes_still_limit(sensor);
        *worst = fmax(*worst, wander / limit);
        json_object_set_new(calibrate_results(run, sensor->name), "wander", json_real(wander));
        if (wander > limit &&
            !calibrate_doubt(run, error,
                             "the wavefront is moving: the mean slopes%s%s wander by %.2g%s rms, "
                             "and %.2g is the most; use the calibration source in still air, or "
                             "on a star run `aortc calibrate all --sky`",
                             *sensor->name ? " of " : "", sensor->name, wander,
                             sensor_is_pyramid(sensor->method) ? "" : " px", limit))
            return false;
    }
    return true;
}

/* The user's --frames are what is averaged, so further frames then serve only to judge. */
static bool look_again(struct calibration *run, int frames, struct average *slopes, double *worst,
                       struct error *error)
{
    struct average again = {0};
    bool done = calibrate_average_slopes(run, frames, true, &again, error) &&
                judge(run, &again, worst, error);
    if (run->options.frames) {
        calibrate_free_average(&again);
    } else {
        calibrate_free_average(slopes);
        *slopes = again;
        run->frames = frames;
    }
    return done;
}

bool calibrate_average_still_slopes(struct calibration *run, struct average *slopes,
                                    struct error *error)
{
    double worst = 0;
    if (!calibrate_average_slopes(run, run->frames, true, slopes, error) ||
        !(run->frames < WANDER_LEAST_FRAMES
              ? look_again(run, run->step->frames, slopes, &worst, error)
              : judge(run, slopes, &worst, error)))
        return false;
    return worst < SUSPECT || worst > 1 || run->frames >= LONG_FRAMES ||
           look_again(run, LONG_FRAMES, slopes, &worst, error);
}
