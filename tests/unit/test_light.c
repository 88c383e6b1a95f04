/* The judging of light by its signal-to-noise, on frames whose light is known. */
#include "rtc/loop/light.h"
#include "tests/support/normal.h"
#include "tests/support/test.h"

#define SIDE 64
#define READ_NOISE 1.5
#define BIAS 200
#define THRESHOLD 4.5F
#define BRIGHT 5000 /* counts in a box of 8 x 8 */
#define FRAMES 30

enum source { SPOTS, SCENE, PYRAMID, QUAD_CELLS };
enum knowledge { CALIBRATED, NO_DARK, OWN_DARK /* and no measured noise */ };

struct sky {
    float flux, background; /* the second in each pixel, with its photon noise */
    float drift;            /* of the bias */
    int dark_rows;
};

struct rig {
    enum source source;
    struct box boxes[SIDE * SIDE];
    int box_count;
    float bias[SIDE * SIDE], pixels[SIDE * SIDE];
    struct engine_sensor sensor;
    struct snr_sample sample;
    struct light_watch watch;
    struct trip_settings settings;
    struct random random;
};

/* The part of the flux on a pixel. */
static double share_at(enum source source, int x, int y)
{
    if (source == SPOTS)
        return exp(-(pow(x % 8 - 3.3, 2) + pow(y % 8 - 3.6, 2)) / 2) / (2 * M_PI);
    if (source == SCENE)
        return (1 + 0.4 * sin(x * 0.9) * cos(y * 1.1)) / 64;
    if (source == QUAD_CELLS)
        return (x % 4 < 2 && y % 4 < 2) / 64.0;
    return (hypot(x % 32 - 15.5, y % 32 - 15.5) < 13) / 64.0;
}

static void lay_boxes(struct rig *rig)
{
    int pitch = rig->source == QUAD_CELLS ? 4 : 8, side = rig->source == QUAD_CELLS ? 2 : 8;
    for (int i = 0; rig->source != PYRAMID && i < SIDE * SIDE / (pitch * pitch); i++)
        rig->boxes[rig->box_count++] =
            (struct box){i % (SIDE / pitch) * pitch, i / (SIDE / pitch) * pitch, side, side};
    for (int i = 0; rig->source == PYRAMID && i < SIDE * SIDE; i++) {
        int pupil = i / 1024, x = i % 32 + pupil % 2 * 32, y = i / 32 % 32 + pupil / 2 * 32;
        if (share_at(PYRAMID, x, y) > 0)
            rig->boxes[rig->box_count++] = (struct box){x, y, 1, 1};
    }
}

static struct sky star(float flux)
{
    return (struct sky){.flux = flux};
}

static struct rig *prepare(struct rig *rig, enum source source, enum knowledge knowledge)
{
    snr_free(&rig->sample);
    memset(rig, 0, sizeof *rig);
    rig->source = source;
    rig->settings = (struct trip_settings){.light_fraction = 0.2F, .light_fraction_yields = true};
    for (int i = 0; i < SIDE * SIDE; i++)
        rig->bias[i] = (float)(BIAS + random_normal(&rig->random));
    lay_boxes(rig);
    struct engine_spec spec = {
        .width = SIDE,
        .height = SIDE,
        .boxes = rig->boxes,
        .box_count = rig->box_count,
        .sensor_count = 1,
        .sensors = {{source == PYRAMID ? SENSOR_PYRAMID_SLOPES : SENSOR_CENTROID, rig->box_count}}};
    rig->sensor.dark = knowledge == NO_DARK ? NULL : rig->bias;
    rig->sensor.levels[0] =
        (struct sensor_levels){THRESHOLD, .min_flux = knowledge == CALIBRATED ? 4 : 0,
                               .noise = knowledge == CALIBRATED ? READ_NOISE : 0};
    struct error error;
    assert_succeeds(snr_create(&rig->sample, &spec, &error), error);
    snr_load(&rig->sample, 0, &rig->sensor, 0);
    return rig;
}

static enum trip_kind show(struct rig *rig, struct sky sky, bool closed)
{
    float light = 0;
    for (int i = 0; i < SIDE * SIDE; i++) {
        int row = rig->source == PYRAMID ? i / SIDE % 32 * 2 : i / SIDE;
        double own = row < sky.dark_rows ? 0 : sky.flux * share_at(rig->source, i % SIDE, i / SIDE);
        double noise = sqrt(own + sky.background + READ_NOISE * READ_NOISE);
        rig->pixels[i] = (float)(rig->bias[i] + sky.drift + sky.background + own +
                                 noise * random_normal(&rig->random));
        light += fmaxf(rig->pixels[i] - (rig->sensor.dark ? rig->bias[i] : 0) - THRESHOLD, 0);
    }
    struct snr snr = snr_measure(&rig->sample, 0, rig->pixels, PIXEL_F32);
    light_watch_look(&rig->watch, &rig->settings, snr, light, closed);
    light_watch_frame(&rig->watch, &rig->settings, light, closed, 0);
    return rig->watch.verdict.kind;
}

static void assert_lit(struct rig *rig, struct sky sky, bool closed)
{
    for (int i = 0; i < FRAMES; i++)
        require(show(rig, sky, closed) == TRIP_NONE, "source %d is lost", rig->source);
}

static void assert_lost(struct rig *rig, struct sky sky, bool closed)
{
    for (int i = 0; i < FRAMES; i++)
        require(show(rig, sky, closed) != TRIP_NONE, "source %d is lit", rig->source);
}

/* For what cannot be told from one frame. */
static struct rig *settle(struct rig *rig, struct sky sky)
{
    for (int i = 0; i < 12; i++)
        show(rig, sky, false);
    return rig;
}

static void the_dark_is_known_from_the_first_frame_whatever_the_bias(void **state)
{
    for (enum source source = SPOTS; source <= QUAD_CELLS; source++)
        for (int drift = -4; drift <= 20; drift += 4)
            assert_lost(prepare(*state, source, CALIBRATED), (struct sky){.drift = drift}, false);
}

static void a_cloud_is_no_loss_while_the_star_stands_out(void **state)
{
    for (enum source source = SPOTS; source <= QUAD_CELLS; source++) {
        struct rig *rig = prepare(*state, source, CALIBRATED);
        assert_lit(rig, star(4 * BRIGHT), true);
        assert_lit(rig, star(0.05F * 4 * BRIGHT), true);
        assert_lost(rig, star(0), true);
    }
    struct rig *rig = prepare(*state, SPOTS, OWN_DARK);
    assert_lit(rig, star(BRIGHT), true);
    assert_lit(rig, star(0.05F * BRIGHT), true);
}

static void a_fraction_of_the_users_own_is_kept(void **state)
{
    struct rig *rig = prepare(*state, SPOTS, CALIBRATED);
    rig->settings = (struct trip_settings){.light_fraction = 0.5F};
    assert_lit(rig, star(BRIGHT), true);
    assert_int_equal(show(rig, star(0.4F * BRIGHT), true), TRIP_LIGHT_FADED);
    rig->settings.light_fraction = 0;
    assert_lit(rig, star(0), true);
}

/* Peaks of five times the read noise and of one and a half, and a pyramid's pixels at it. */
static void a_faint_star_is_light(void **state)
{
    struct sky faint = star(5 * READ_NOISE * 2 * M_PI), fainter = star(0.3F * faint.flux);
    assert_lit(prepare(*state, SPOTS, CALIBRATED), faint, true);
    assert_lit(settle(prepare(*state, SPOTS, CALIBRATED), fainter), fainter, true);
    assert_lit(prepare(*state, PYRAMID, CALIBRATED), star(64 * READ_NOISE), true);
}

static void a_loss_is_seen_beneath_a_bias_or_a_bright_sky(void **state)
{
    const enum source sources[] = {SPOTS, PYRAMID, QUAD_CELLS};
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        struct rig *rig = prepare(*state, sources[i], NO_DARK);
        assert_lit(rig, star(BRIGHT), true);
        assert_lost(rig, star(0), true);
        assert_lost(rig, star(0), false);
        assert_lit(rig, star(BRIGHT), false);
        prepare(rig, sources[i], CALIBRATED);
        assert_lit(rig, (struct sky){BRIGHT, .background = 100}, true);
        assert_lost(rig, (struct sky){.background = 100}, true);
    }
}

static void the_noise_of_a_blank_sky_is_not_light(void **state)
{
    for (int photons = 2; photons < 5000; photons *= 4) {
        struct sky blank = {.background = (float)photons};
        assert_lost(settle(prepare(*state, SPOTS, CALIBRATED), blank), blank, false);
    }
    struct rig *rig = prepare(*state, SCENE, CALIBRATED);
    struct sky blank = {.background = 4 * BRIGHT / 64.0F};
    assert_lit(rig, star(4 * BRIGHT), true);
    assert_lost(settle(rig, blank), blank, true);
}

static void a_slow_fade_beneath_a_bias_is_seen(void **state)
{
    struct rig *rig = prepare(*state, SPOTS, NO_DARK);
    for (int i = 0; i < 100; i++)
        show(rig, star(BRIGHT * powf(0.9F, (float)i)), true);
    assert_lost(rig, star(0), true);
}

static void where_nothing_is_known_any_first_frame_will_do(void **state)
{
    for (enum source source = SPOTS; source <= QUAD_CELLS; source++)
        assert_lit(prepare(*state, source, NO_DARK), star(0), true);
}

static void frames_of_random_pixels_are_never_a_loss(void **state)
{
    static const struct box boxes[] = {{0, 0, 3, 3}, {3, 0, 3, 3}, {6, 0, 3, 3}};
    struct rig *rig = prepare(*state, SPOTS, NO_DARK);
    struct engine_spec spec = {.width = SIDE, .height = SIDE, .boxes = boxes, .box_count = 3};
    struct error error;
    snr_free(&rig->sample);
    rig->sample = (struct snr_sample){0};
    assert_succeeds(snr_create(&rig->sample, &spec, &error), error);
    for (int frame = 0; frame < 10000; frame++) {
        for (int i = 0; i < 3 * SIDE; i++)
            rig->pixels[i] = (float)random_below(&rig->random, 1000);
        struct snr snr = snr_measure(&rig->sample, 0, rig->pixels, PIXEL_F32);
        light_watch_look(&rig->watch, &rig->settings, snr, rig->pixels[0], true);
        assert_int_equal(rig->watch.finding, TRIP_NONE);
    }
}

static void dark_boxes_are_a_loss_only_if_they_give_slopes(void **state)
{
    const struct sky part = {BRIGHT, .dark_rows = 16};
    const struct sky leaking[] = {{BRIGHT, .drift = 5, .dark_rows = 8},
                                  {BRIGHT, 5, .dark_rows = 8}};
    static const float reference[2 * 64] = {1, 1, 1, 1, 1, 1, 1, 1};
    struct rig *rig = *state;
    for (size_t i = 0; i < COUNT_OF(leaking); i++) {
        assert_lit(prepare(rig, SPOTS, CALIBRATED), leaking[i], true); /* those were never lit */
        assert_lit(rig, star(BRIGHT), true);
        assert_lit(rig, part, true);
        assert_int_equal(show(settle(rig, leaking[i]), leaking[i], true), TRIP_LIGHT_IN_PART);

        prepare(rig, SPOTS, CALIBRATED)->sensor.reference = reference; /* as after a restart */
        snr_load(&rig->sample, 0, &rig->sensor, 0);
        assert_lost(settle(rig, leaking[i]), leaking[i], false);
    }
    assert_lit(prepare(rig, SPOTS, NO_DARK), star(BRIGHT), true);
    assert_lost(settle(rig, part), part, true);
    const struct sky wedge = {BRIGHT, .dark_rows = 24};
    assert_lit(prepare(rig, PYRAMID, CALIBRATED), star(BRIGHT), true);
    assert_lost(settle(rig, wedge), wedge, true);
}

static void a_dark_of_the_users_own_is_enough(void **state)
{
    const struct sky part = {BRIGHT, .dark_rows = 24};
    for (enum source source = SPOTS; source <= QUAD_CELLS; source++) {
        struct rig *rig = prepare(*state, source, OWN_DARK);
        assert_lost(settle(rig, star(0)), star(0), false);
        assert_lit(rig, star(BRIGHT), true);
    }
    struct rig *rig = prepare(*state, SPOTS, OWN_DARK);
    assert_lit(rig, star(BRIGHT), true);
    assert_lost(settle(rig, part), part, true);
}

static void bad_pixels_are_not_light(void **state)
{
    static float bad[SIDE * SIDE];
    struct rig *rig = prepare(*state, SPOTS, CALIBRATED);
    rig->sensor.bad_pixels = bad;
    for (int i = 0; i < SIDE * SIDE; i += 7)
        bad[i] = 1;
    snr_load(&rig->sample, 0, &rig->sensor, 0);
    for (int i = 0; i < SIDE * SIDE; i += 7)
        rig->bias[i] += 1000;
    assert_lost(rig, star(0), false);
    assert_lit(rig, star(BRIGHT), false);
}

static int set_up(void **state)
{
    return !(*state = calloc(1, sizeof(struct rig)));
}

static int tear_down(void **state)
{
    snr_free(&((struct rig *)*state)->sample);
    free(*state);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_dark_is_known_from_the_first_frame_whatever_the_bias),
        cmocka_unit_test(a_cloud_is_no_loss_while_the_star_stands_out),
        cmocka_unit_test(a_fraction_of_the_users_own_is_kept),
        cmocka_unit_test(a_faint_star_is_light),
        cmocka_unit_test(a_loss_is_seen_beneath_a_bias_or_a_bright_sky),
        cmocka_unit_test(the_noise_of_a_blank_sky_is_not_light),
        cmocka_unit_test(a_slow_fade_beneath_a_bias_is_seen),
        cmocka_unit_test(where_nothing_is_known_any_first_frame_will_do),
        cmocka_unit_test(frames_of_random_pixels_are_never_a_loss),
        cmocka_unit_test(dark_boxes_are_a_loss_only_if_they_give_slopes),
        cmocka_unit_test(a_dark_of_the_users_own_is_enough),
        cmocka_unit_test(bad_pixels_are_not_light),
    };
    return cmocka_run_group_tests_name("light", tests, set_up, tear_down);
}
