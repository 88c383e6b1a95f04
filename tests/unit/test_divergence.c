/* The watch on divergence, around an integrator on a plant whose faults are known. */
#include "base/os/clock.h"
#include "rtc/loop/divergence.h"
#include "tests/support/normal.h"
#include "tests/support/test.h"

#define MODES 40
#define DELAY 2
#define RATE 1000
#define CHANGE 500 /* the frame, half a second in */
#define SEEDS 8

struct bench {
    float gain, turbulence, noise;
    float response; /* of the sensor, to the air and the mirror alike */
    float power;    /* of the mirror: 1, or 0 when it is off */
    int reversed;   /* so many modes of the mirror move the wrong way */
    float range;    /* of the sensor */
    float shaken;   /* amplitude of a vibration in the first mode, where the loop amplifies it */
    int rise;       /* frames over which the air grows to that */
    float played;   /* rms of a disturbance */
    float folded;   /* the part of the gain that is in the matrix, as mode gains are */
    int shifted;    /* rows, by which the matrix is off */
};

static const struct bench healthy = {0.4F, 0.1F, 0.005F, 1, 1, 0, 1e3F, 0, 0, 0, 1, 0};

struct outcome {
    struct trip trip;
    int frame; /* of the trip, from the change */
    int checks, open_frames, doubted_frames;
};

struct run {
    struct divergence_watch watch;
    struct random random;
    float phases[MODES], correction[MODES], slopes[MODES], product[MODES], played[MODES],
        sent[DELAY][MODES];
};

static float turn_of(const struct run *run, int mode, int frame)
{
    return run->phases[mode] + (float)(frame * (mode + 10)) / RATE;
}

static void answer(struct run *run, const struct bench *bench, int frame)
{
    const float *nudge = divergence_nudge(&run->watch);
    float *sent = run->sent[frame % DELAY];
    for (int i = 0; i < MODES; i++) {
        float mirror = (i < bench->reversed ? -1.0F : 1.0F) * bench->power * sent[i];
        float air = M_SQRT2 * bench->turbulence * sinf(turn_of(run, i, frame)) +
                    (i ? 0 : bench->shaken * sinf(0.65F * (float)frame));
        if (bench->rise)
            air *= fminf((float)(frame - CHANGE) / (float)bench->rise, 1);
        float error = bench->response * (air + mirror);
        run->slopes[i] = bench->range * tanhf(error / bench->range) +
                         bench->noise * (float)random_normal(&run->random);
    }
    for (int i = 0; i < MODES; i++) {
        float measured = run->slopes[(i + bench->shifted) % MODES];
        run->product[i] = bench->folded * measured;
        float next = 0.99F * run->correction[i] - bench->gain * measured;
        run->correction[i] = divergence_opens(&run->watch) ? 0 : fmaxf(fminf(next, 1), -1);
        run->played[i] = M_SQRT2 * bench->played * sinf(3 * turn_of(run, i, frame));
        sent[i] = run->correction[i] + run->played[i] + (nudge ? nudge[i] : 0);
    }
}

/* Closes on `first`, which after half a second becomes `then`. */
static struct outcome observe(struct bench first, struct bench then, bool watching, int seed)
{
    static const struct guard_limits limits = {.min = -1, .max = 1};
    struct run run = {.random = {seed}};
    struct outcome outcome = {0};
    struct error error;
    assert_succeeds(divergence_init(&run.watch, MODES, MODES, &limits, &error), error);
    for (int i = 0; i < MODES; i++)
        run.phases[i] = (float)random_uniform(&run.random, 0, 2 * M_PI);
    for (int frame = 0; frame < 6 * RATE && !outcome.trip.kind; frame++) {
        outcome.frame = frame - CHANGE;
        outcome.open_frames += divergence_opens(&run.watch);
        outcome.doubted_frames += run.watch.in_doubt;
        answer(&run, outcome.frame < 0 ? &first : &then, frame);
        struct divergence_frame seen = {run.slopes,
                                        run.product,
                                        run.correction,
                                        run.played,
                                        .folded_gain = then.folded,
                                        .settling_frames = 10,
                                        .arrived = true,
                                        .now_ns = frame * NS_PER_S / RATE};
        outcome.trip = divergence_watch_frame(
            &run.watch, &(struct trip_settings){.divergence = watching}, &seen);
    }
    outcome.checks = (int)run.watch.checks;
    divergence_free(&run.watch);
    return outcome;
}

#define WITH(base, member, value)                                                                  \
    ({                                                                                             \
        struct bench changed = (base);                                                             \
        changed.member = (value);                                                                  \
        changed;                                                                                   \
    })

/* From the start, and also when it comes later. */
static void assert_trips(struct bench good, struct bench bad, enum trip_kind kind)
{
    for (int seed = 0; seed < SEEDS; seed++) {
        struct outcome outcome = observe(seed % 2 ? good : bad, bad, true, seed);
        assert_int_equal(outcome.trip.kind, kind);
        assert_true(outcome.frame < 2 * RATE);
    }
}

static void assert_stays(struct bench first, struct bench then, int most_checks)
{
    for (int seed = 0; seed < SEEDS; seed++) {
        struct outcome outcome = observe(first, then, true, seed);
        assert_int_equal(outcome.trip.kind, TRIP_NONE);
        assert_int_equal(outcome.open_frames, 0);
        assert_in_range(outcome.checks, most_checks > 0, most_checks);
    }
}

static void a_loop_that_makes_things_worse_trips(void **state)
{
    (void)state;
    assert_trips(healthy, WITH(healthy, gain, 1.1F), TRIP_DIVERGED);
    assert_trips(healthy, WITH(healthy, response, 3), TRIP_DIVERGED);
    assert_trips(healthy, WITH(healthy, reversed, 4), TRIP_DIVERGED);
}

static void a_mirror_that_lurches_does_not_pass_by_chance(void **state)
{
    (void)state;
    for (int seed = 0; seed < 4 * SEEDS; seed++) {
        struct bench wrong = WITH(healthy, shifted, seed % 2 ? 2 : 4);
        wrong.gain = seed % 3 ? 0.55F : 0.4F;
        struct outcome outcome = observe(wrong, wrong, true, seed);
        assert_int_equal(outcome.trip.kind, TRIP_DIVERGED);
        assert_int_equal(outcome.checks, 1);
    }
}

static void an_oscillation_trips_however_rough_the_first_frame_was(void **state)
{
    (void)state;
    struct bench rough = WITH(healthy, turbulence, 0.5F), unstable = WITH(healthy, response, 3);
    rough.range = unstable.range = 0.3F;
    unstable.turbulence = 0.01F;
    for (int seed = 0; seed < SEEDS; seed++)
        assert_int_equal(observe(rough, unstable, true, seed).trip.kind, TRIP_DIVERGED);
}

static void a_runaway_that_the_sensor_cannot_show_trips(void **state)
{
    (void)state;
    struct bench narrow = WITH(healthy, range, 0.02F);
    narrow.noise = 0.001F;
    narrow.turbulence = 0.05F;
    assert_trips(narrow, WITH(narrow, reversed, MODES), TRIP_NO_EFFECT);
}

static void a_mirror_without_power_trips_before_any_limit(void **state)
{
    (void)state;
    struct bench calm = WITH(healthy, turbulence, 0.01F);
    calm.noise = 0.0005F;
    assert_trips(calm, WITH(calm, power, 0), TRIP_NO_EFFECT);
}

static void a_steady_loop_is_never_disturbed(void **state)
{
    (void)state;
    assert_stays(healthy, healthy, 0);
    assert_stays(WITH(healthy, noise, 0.1F), WITH(healthy, noise, 0.1F), 0);
}

static void abrupt_turbulence_costs_nothing_and_growing_turbulence_only_nudges(void **state)
{
    (void)state;
    struct bench calm = WITH(healthy, turbulence, 0), growing = WITH(healthy, rise, 100);
    assert_stays(calm, healthy, 0);
    assert_stays(calm, growing, 1);
    assert_stays(calm, WITH(growing, response, 0.4F), 1);
}

static void high_mode_gains_under_a_low_gain_are_judged_by_their_product(void **state)
{
    (void)state;
    struct bench tuned = WITH(healthy, folded, 7), calm = WITH(tuned, turbulence, 0);
    assert_stays(calm, WITH(tuned, rise, 100), 1);
    assert_trips(tuned, WITH(tuned, gain, 1.1F), TRIP_DIVERGED);
    assert_trips(tuned, WITH(tuned, response, 3), TRIP_DIVERGED);
}

static void a_sensor_that_shows_little_of_the_first_error_is_soon_trusted(void **state)
{
    (void)state;
    struct bench rough = WITH(healthy, range, 0.025F);
    rough.noise = 0.001F;
    for (int seed = 0; seed < SEEDS; seed++) {
        struct outcome outcome = observe(rough, rough, true, seed);
        assert_true(outcome.trip.kind == TRIP_NONE && outcome.open_frames == 0);
        assert_in_range(outcome.doubted_frames, 1, RATE / 4);
    }
}

static void a_calm_bench_may_be_measured_at_a_high_gain(void **state)
{
    (void)state;
    struct bench calm = WITH(healthy, turbulence, 0);
    assert_stays(calm, WITH(calm, gain, 0.85F), 0);
    assert_stays(calm, WITH(calm, played, 0.1F), 0);
}

static void a_vibration_that_the_loop_amplifies_is_no_trip(void **state)
{
    (void)state;
    for (int seed = 0; seed < SEEDS; seed++) {
        struct bench first = WITH(healthy, turbulence, 0.01F * (float)seed);
        struct bench then = WITH(first, shaken, 0.6F);
        then.rise = 100;
        struct outcome outcome = observe(first, then, true, seed);
        assert_true(outcome.trip.kind == TRIP_NONE && outcome.checks == 1);
    }
}

static void switched_off_it_does_nothing(void **state)
{
    (void)state;
    struct outcome outcome = observe(healthy, WITH(healthy, power, 0), false, 0);
    assert_true(outcome.trip.kind == TRIP_NONE && outcome.checks == 0);
}

/* Gives the millisecond of the trip, or -1. */
static int saturate(int high, int high_ms, int low, int low_ms)
{
    struct saturation_watch watch = {0};
    struct trip_settings settings = {.saturation_fraction = 0.25F, .saturation_ns = 2 * NS_PER_S};
    for (int ms = 0; ms < 20000; ms++) {
        int saturated = ms % (high_ms + low_ms) < high_ms ? high : low;
        if (saturation_watch_command(&watch, &settings, saturated, 100, ms * NS_PER_MS).kind)
            return ms;
    }
    return -1;
}

static void saturation_goes_by_the_mean_share(void **state)
{
    (void)state;
    assert_int_equal(saturate(25, 1, 25, 1), 2000);
    assert_int_equal(saturate(45, 600, 15, 300), 2000);
    assert_int_equal(saturate(40, 300, 10, 600), -1);
    assert_int_equal(saturate(100, 1000, 0, 5000), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loop_that_makes_things_worse_trips),
        cmocka_unit_test(a_mirror_that_lurches_does_not_pass_by_chance),
        cmocka_unit_test(an_oscillation_trips_however_rough_the_first_frame_was),
        cmocka_unit_test(a_runaway_that_the_sensor_cannot_show_trips),
        cmocka_unit_test(a_mirror_without_power_trips_before_any_limit),
        cmocka_unit_test(a_steady_loop_is_never_disturbed),
        cmocka_unit_test(abrupt_turbulence_costs_nothing_and_growing_turbulence_only_nudges),
        cmocka_unit_test(high_mode_gains_under_a_low_gain_are_judged_by_their_product),
        cmocka_unit_test(a_sensor_that_shows_little_of_the_first_error_is_soon_trusted),
        cmocka_unit_test(a_calm_bench_may_be_measured_at_a_high_gain),
        cmocka_unit_test(a_vibration_that_the_loop_amplifies_is_no_trip),
        cmocka_unit_test(switched_off_it_does_nothing),
        cmocka_unit_test(saturation_goes_by_the_mean_share),
    };
    return cmocka_run_group_tests_name("divergence", tests, NULL, NULL);
}
