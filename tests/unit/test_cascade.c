/* A change of filter under `pol`, while notches are rejecting their lines. */
#include "ao/control/cascade.h"
#include "tests/support/test.h"

#include <stdlib.h>

#define RATE_HZ 1000.0
#define SETTLING 3000

static const struct law_spec notched = {LAW_POL, .notch_count = 2,
                                        .notches = {{83, 6, 30}, {190, 6, 30}},
                                        .frame_rate_hz = RATE_HZ, .delay = 2};

struct running {
    struct filter filter;
    struct cascade cascade;
};

static double step(struct cascade *cascade, const struct filter *filter, int frame)
{
    double angle = 2 * M_PI * frame / RATE_HZ, input = 5 + sin(83 * angle) + cos(190 * angle);
    cascade_prepare(cascade, filter);
    return *cascade_step(cascade, filter, &input, 0);
}

static struct running settled(const struct law_spec *spec, double gain, int frames)
{
    struct running made;
    struct error error;
    const char *key;
    assert_succeeds(filter_create(&made.filter, spec, &key, &error), error);
    filter_tune(&made.filter, gain, 0);
    assert_succeeds(cascade_create(&made.cascade, &made.filter, 1, calloc, &error), error);
    for (int frame = 0; frame < frames; frame++)
        step(&made.cascade, &made.filter, frame);
    return made;
}

static void release(struct running *running)
{
    cascade_free(&running->cascade);
    filter_free(&running->filter);
}

/* In the command, against a loop that always had the new filter. Each line is of 1. */
static double largest_kick(const struct law_spec *before, double old_gain,
                           const struct law_spec *after, double gain)
{
    struct running old = settled(before, old_gain, SETTLING), next = settled(after, gain, 0);
    struct running always = settled(after, gain, SETTLING);
    struct cascade *cascade = before == after ? &old.cascade : &next.cascade;
    cascade_adopt(cascade, &next.filter, &old.cascade, &old.filter);
    double kick = 0, largest = 0;
    for (int frame = SETTLING; frame < SETTLING + 200; frame++) {
        kick += gain * (step(cascade, &next.filter, frame) -
                        step(&always.cascade, &always.filter, frame) - kick);
        largest = fmax(largest, fabs(kick));
    }
    release(&old);
    release(&next);
    release(&always);
    return largest;
}

static void the_same_filter_changes_nothing(void **state)
{
    (void)state;
    struct law_spec same = notched;
    assert_true(largest_kick(&notched, 0.3, &same, 0.3) < 1e-9);
}

static void a_new_gain_gives_no_kick(void **state)
{
    (void)state;
    struct law_spec same = notched;
    assert_true(largest_kick(&notched, 0.1, &same, 0.9) < 0.3);
    assert_true(largest_kick(&notched, 0.1, &notched, 0.9) < 0.3);
    assert_true(largest_kick(&notched, 0.9, &notched, 0.1) < 0.3);
}

static void nor_does_a_predictor_that_comes_or_goes(void **state)
{
    (void)state;
    struct law_spec predicting = notched;
    predicting.numerator = (struct law_polynomial){.taps = 2, .values = {3, -2}};
    assert_true(largest_kick(&notched, 0.1, &predicting, 1) < 0.3);
    assert_true(largest_kick(&predicting, 1, &notched, 0.4) < 0.3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_same_filter_changes_nothing),
        cmocka_unit_test(a_new_gain_gives_no_kick),
        cmocka_unit_test(nor_does_a_predictor_that_comes_or_goes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
