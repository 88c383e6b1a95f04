/* The loop's delay, and the gain that it allows. */
#include "ao/control/stability.h"
#include "base/core/log.h"
#include "base/files/array_file.h"
#include "tools/calibrate/delay.h"

#include <string.h>

#define MAX_DELAY 63 /* a frame more is still found, and is the most that control.delay takes */

static bool save(struct calibration *run, struct delay delay, struct error *error)
{
    const struct array array = {1, {1}, &(float){roundf(delay.frames * 100) / 100}, PIXEL_F32};
    const struct array_card cards[] = {
        {"FRAMES", "frames fitted, at least", .number = run->frames},
        {"ERROR", "[frames] standard error", .number = delay.error},
        {"FIRSTLAG", "[frames] a command begins to show", .number = delay.lags.first},
        {"LASTLAG", "[frames] it shows in full", .number = delay.lags.last},
    };
    struct calibrate_file file = {CALIBRATION_LATENCY, "", &array, cards, COUNT_OF(cards)};
    return calibrate_save(run, file, error);
}

/* The other laws have their own ways with a delay, so their gain is left alone. So is one that
 * tuned gains are multiples of, unless `all` is about to drop those. */
static bool choose_gain(struct calibration *run, double usual, double largest, double *gain,
                        struct error *error)
{
    const char *law = json_member_text(run->status, "law");
    char tuned[PATH_MAX] = "";
    if (!run->in_all && !calibrate_get_file(run, "control", "", "mode_gains", tuned, error))
        return false;
    if (*tuned)
        log_warning("control.mode_gains is in use, so control.gain stays; if the delay has "
                    "changed, run `aortc tune` again");
    if (*tuned || strcmp(law, "iir") == 0 || strcmp(law, "pol") == 0)
        return calibrate_get_number(run, "control", "", "gain", gain, error);
    *gain = usual;
    if (!calibrate_offer_number(run, CALIBRATION_GAIN, "", gain, error))
        return false;
    if (*gain >= largest)
        log_warning("control.gain is %g, and the loop will be unstable; lower it to about %.2g",
                    *gain, usual);
    return true;
}

static json_t *figures_of(struct delay delay)
{
    return json_pack("{sfsfsfsisi}", "delay", delay.frames, "error", delay.error, "delay_ms",
                     1e3 * delay.frames * delay.period_s, "first_lag", delay.lags.first, "last_lag",
                     delay.lags.last);
}

static bool run_latency(struct calibration *run, struct error *error)
{
    struct delay delays[MAX_MIRRORS], longest = {0};
    double leak = 0, gain = 0;
    calibrate_progress(run, 0);
    if (!delay_measure(run, *(int *)run->settings, run->frames, delays, error) ||
        !calibrate_get_number(run, "control", "", "leak", &leak, error))
        return false;
    for (int i = 0; i < run->layout.mirror_count; i++) {
        longest = delays[i].frames > longest.frames ? delays[i] : longest;
        if (run->layout.mirror_count > 1 && *run->layout.mirrors[i].name &&
            !run->layout.mirrors[i].mount)
            calibrate_report(run, run->layout.mirrors[i].name, figures_of(delays[i]), "%.2f frames",
                             delays[i].frames);
    }
    double largest = stability_integrator_limit(longest.frames, leak);
    if (!choose_gain(run, stability_usual_gain(longest.frames, leak), largest, &gain, error) ||
        !save(run, longest, error))
        return false;
    json_t *figures = figures_of(longest);
    json_object_update_new(figures, json_pack("{sfsf}", "max_gain", largest, "gain", gain));
    calibrate_report(run, "", figures,
                     "a delay of %.2f +- %.2f frames (%.3g ms); an integrator is stable up to a "
                     "gain of %.2f, and the gain is %g",
                     longest.frames, longest.error, 1e3 * longest.frames * longest.period_s,
                     largest, gain);
    return true;
}

static size_t list_options(void *settings, struct command_option *rows)
{
    *(int *)settings = DELAY_USUAL_MAX;
    rows[0] = (struct command_option){
        "max-delay",         "N",      "The longest delay to look for, in frames (default: 16)",
        .integer = settings, .min = 1, .max = MAX_DELAY};
    return 1;
}

const struct calibrate_step calibrate_latency = {
    .name = "latency",
    .summary = "The delay from a command to the sensor, and a stable gain",
    .about =
        "Shakes each mirror gently for a few hundred frames, and leaves the loop open. The\n"
        "delay becomes control.delay. It also chooses control.gain, unless you have given one.",
    .example = "aortc calibrate latency",
    .frames = DELAY_USUAL_FRAMES,
    .states = STATE_BIT(STATE_IDLE) | STATE_BIT(STATE_OPEN),
    .needs_boxes = true,
    .needs_mirror = true,
    .moves_mirror = true,
    .takes_amplitude = true,
    .settings_bytes = sizeof(int),
    .options = list_options,
    .run = run_latency,
};
