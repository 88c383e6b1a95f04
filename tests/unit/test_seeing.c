/* The simulator's layers are the truth here: they share no mathematics with the estimate. */
#include "ao/estimate/seeing.h"
#include "base/core/common.h"
#include "sim/atmosphere.h"
#include "tests/support/normal.h"
#include "tests/support/test.h"

#define CELLS (SEEING_ACROSS * SEEING_ACROSS)
#define FINER 4 /* the layers are sampled than the grid */
#define RATE 1000
#define WAVELENGTH_M 1.65e-6

struct layer {
    double share, x_m_s, y_m_s;
};

struct night {
    double diameter_m, r0_m;
    struct layer layers[3];
    double noise_m, optics_m, residual_m, shake_m;
    int lost_every;
};

static int fill_pupil(struct place *places, int *cells, double diameter_m)
{
    int count = 0;
    for (int cell = 0; cell < CELLS; cell++) {
        int column = cell % SEEING_ACROSS, row = cell / SEEING_ACROSS;
        double x = (column + 0.5) / SEEING_ACROSS - 0.5, y = (row + 0.5) / SEEING_ACROSS - 0.5;
        if (hypot(x, y) < 0.5 && hypot(x, y) > 0.1) {
            places[count] = (struct place){x * diameter_m, y * diameter_m};
            cells[count++] = cell;
        }
    }
    return count;
}

/* The mirror is as fine as the layers. The sensor measures a tilt, and noise. */
static struct seeing_figures observe(struct night night)
{
    struct place places[CELLS];
    int cells[CELLS], points = fill_pupil(places, cells, night.diameter_m);
    struct error error;
    struct seeing *seeing =
        seeing_create(&(struct seeing_spec){points, places, night.diameter_m, night.diameter_m / 80,
                                            5000, 0, 25, WAVELENGTH_M},
                      &error);
    assert_succeeds(seeing, error);
    struct atmosphere *air[3];
    for (int i = 0; i < 3; i++)
        air[i] = atmosphere_create(
            &(struct atmosphere_spec){.nodes = FINER * SEEING_ACROSS,
                                      .spacing_m = night.diameter_m / SEEING_ACROSS / FINER,
                                      .r0_m = night.r0_m,
                                      .outer_scale_m = 25,
                                      .seed = i + 1});
    struct random random = {1};
    for (int frame = 1; frame <= 2000; frame++) {
        float measured[CELLS], mirrors[CELLS], path_nm[FINER * FINER * CELLS] = {0};
        if (night.lost_every && frame % night.lost_every == 0)
            continue;
        for (struct layer *layer = night.layers; layer < night.layers + 3 && layer->share;
             layer++) {
            struct footprint at = {-layer->x_m_s * frame / RATE, -layer->y_m_s * frame / RATE, 1};
            atmosphere_add(air[layer - night.layers], at, sqrt(layer->share), path_nm);
        }
        for (int i = 0; i < points; i++) {
            double tilt = 4 * places[i].x / night.diameter_m; /* with an rms of about 1 */
            int node = FINER * (cells[i] / SEEING_ACROSS * FINER * SEEING_ACROSS +
                                cells[i] % SEEING_ACROSS);
            mirrors[i] = night.optics_m * sin(i * i) - 1e-9 * path_nm[node];
            measured[i] = night.noise_m * random_normal(&random) +
                          tilt * (night.residual_m + night.shake_m * sin(0.3 * frame));
        }
        seeing_add(seeing, measured, mirrors, !night.lost_every || frame % night.lost_every != 1);
    }
    struct seeing_figures figures = seeing_estimate(seeing);
    for (int i = 0; i < 3; i++)
        atmosphere_destroy(air[i]);
    seeing_destroy(seeing);
    return figures;
}

static void check_air(struct night night)
{
    struct seeing_figures found = observe(night);
    struct layer wind = night.layers[0];
    assert_near(found.r0_m / night.r0_m, 1, 0.06);
    assert_near(hypot(found.wind.x * RATE - wind.x_m_s, found.wind.y * RATE - wind.y_m_s), 0,
                0.07 * hypot(wind.x_m_s, wind.y_m_s));
}

static void noise_optics_vibration_and_lost_frames_do_not_pass_for_air(void **state)
{
    (void)state;
    check_air((struct night){2, 0.12, {{1, 8, -5}}, 60e-9, 500e-9, 0, 1e-6, 7});
}

static void the_wind_is_the_strongest_layers(void **state)
{
    (void)state;
    check_air((struct night){8, 0.08, .layers = {{0.5, -4, 6}, {0.3, 25, 3}, {0.2, -2, -12}}});
}

static void a_giant_telescope_is_read_from_as_few_points(void **state)
{
    (void)state;
    check_air((struct night){39, 0.15, .layers = {{1, 12, 17}}});
}

static void still_air_has_no_r0_and_no_wind_but_a_strehl(void **state)
{
    (void)state;
    struct seeing_figures found =
        observe((struct night){2, 0.1, .noise_m = 80e-9, .optics_m = 500e-9, .residual_m = 100e-9});
    assert_true(isinf(found.r0_m) && !place_known(found.wind));
    assert_near(found.residual_m, 102e-9, 3e-9);
    assert_near(found.strehl, exp(-pow(2 * M_PI * 102e-9 / WAVELENGTH_M, 2)), 0.01);
}

static void an_r0_of_ten_centimetres_is_an_arcsecond(void **state)
{
    (void)state;
    assert_near(seeing_arcsec(0.1), 1.0107, 1e-4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(noise_optics_vibration_and_lost_frames_do_not_pass_for_air),
        cmocka_unit_test(the_wind_is_the_strongest_layers),
        cmocka_unit_test(a_giant_telescope_is_read_from_as_few_points),
        cmocka_unit_test(still_air_has_no_r0_and_no_wind_but_a_strehl),
        cmocka_unit_test(an_r0_of_ten_centimetres_is_an_arcsecond),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
