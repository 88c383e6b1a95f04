/* The closed loop's poles are the roots of one polynomial in q = 1 / z. With the law's forward path
 * g B / A, that is A + g B (k D_real - D_model), where only `pol` has a model to take off. */
#include "ao/control/stability.h"

#include "ao/control/delay.h"
#include "ao/linalg/wide.h"
#include "base/core/common.h"

#include <math.h>

#define USUAL_GAIN 0.4
#define SAFE_PART 0.55  /* of the largest stable gain */
#define DELAY_ERROR 0.2 /* frames; `aortc calibrate latency` is better than this */
#define FADED 0.25      /* of the plant's gain, and the cube of that */
#define MOST_TERMS (FILTER_SLOTS * LAW_MAX_TAPS + DELAY_MOST + 4)
#define HALVINGS 40

/* Notches crowd roots near z = 1, and eight of them at 3 kHz use up 19 digits. */
struct polynomial {
    int degree;
    struct wide terms[MOST_TERMS];
};

struct forward_path {
    struct polynomial numerator, denominator;
    double model_delay; /* 0 for none */
};

static void multiply(struct polynomial *product, const struct filter *filter, int first_row,
                     int degree, int column)
{
    for (int i = product->degree + degree; i >= 0; i--) {
        struct wide sum = {0};
        for (int tap = i > product->degree ? i - product->degree : 0; tap <= degree && tap <= i;
             tap++)
            sum = wide_add_product(sum, product->terms[i - tap],
                                   wide_of(filter_row(filter, first_row + tap)[column]));
        product->terms[i] = sum;
    }
    product->degree += degree;
}

static void begin_path(struct forward_path *path, double gain, double pole)
{
    path->numerator.degree = 0;
    path->numerator.terms[0] = wide_of(gain);
    path->denominator.degree = 1;
    path->denominator.terms[0] = wide_of(1);
    path->denominator.terms[1] = wide_of(-pole);
    path->model_delay = 0;
}

static void make_path(struct forward_path *path, const struct filter *filter, int column,
                      double gain)
{
    begin_path(path, gain, filter_pole(filter, column, gain));
    path->model_delay = filter->open_loop ? filter->delay : 0;
    for (int i = 0; i < filter->section_count; i++) {
        const struct filter_section *section = &filter->sections[i];
        multiply(&path->numerator, filter, section->b, section->zeros, column);
        multiply(&path->denominator, filter, section->a, section->poles, column);
    }
}

VECTORISED static void add(struct polynomial *sum, double scale, int shift,
                           const struct polynomial *other)
{
    if (scale == 0)
        return;
    while (sum->degree < shift + other->degree)
        sum->terms[++sum->degree] = wide_of(0);
    for (int i = 0; i <= other->degree; i++)
        sum->terms[shift + i] =
            wide_add_product(sum->terms[shift + i], wide_of(scale), other->terms[i]);
}

static void add_delayed(struct polynomial *sum, double scale, double delay,
                        const struct polynomial *other)
{
    struct delay_split split = delay_split(delay);
    add(sum, scale * delay_blend(split, 1, 0), split.whole, other);
    add(sum, scale * delay_blend(split, 0, 1), split.whole + 1, other);
}

/* Schur and Cohn's test, which uses the polynomial up. */
VECTORISED static bool roots_are_inside(struct polynomial *polynomial)
{
    struct wide *terms = polynomial->terms;
    for (int degree = polynomial->degree; degree > 0; degree--) {
        struct wide reflection = wide_negated(wide_quotient(terms[degree], terms[0]));
        if (!wide_is_within_one(reflection))
            return false;
        for (int low = 0, high = degree; low <= high; low++, high--) {
            struct wide first = terms[low], last = terms[high];
            terms[low] = wide_add_product(first, reflection, last);
            terms[high] = wide_add_product(last, reflection, first);
        }
    }
    return true;
}

static bool is_stable(const struct forward_path *path, struct plant plant)
{
    struct polynomial loop;
    loop.degree = -1;
    add(&loop, 1, 0, &path->denominator);
    add_delayed(&loop, plant.gain, delay_of_loop(plant.delay), &path->numerator);
    if (path->model_delay)
        add_delayed(&loop, -1, path->model_delay, &path->numerator);
    return roots_are_inside(&loop);
}

bool stability_holds(const struct filter *filter, int column, double gain, struct plant plant)
{
    struct forward_path path;
    make_path(&path, filter, column, gain);
    return is_stable(&path, plant);
}

/* Loud and late comes first, as the likeliest to fail. */
bool stability_has_margin(const struct filter *filter, int column, double gain, struct plant plant,
                          double margin)
{
    struct forward_path path;
    make_path(&path, filter, column, gain);
    for (int louder = 1; louder >= -1; louder--)
        for (int later = 1; later >= -1; later--)
            if (!is_stable(&path, (struct plant){plant.gain * pow(margin, louder),
                                                 plant.delay + later * DELAY_ERROR}))
                return false;
    return true;
}

bool stability_outlasts_fading(const struct filter *filter, int column, double gain,
                               struct plant plant)
{
    struct forward_path path;
    make_path(&path, filter, column, gain);
    return is_stable(&path, (struct plant){plant.gain * FADED, plant.delay}) &&
           is_stable(&path, (struct plant){plant.gain * pow(FADED, 3), plant.delay});
}

double stability_integrator_limit(double delay, double leak)
{
    double low = 0, high = 4; /* a delay between 1 and 2 stands more than 2 */
    for (int i = 0; i < HALVINGS; i++) {
        struct forward_path path;
        double middle = (low + high) / 2;
        begin_path(&path, middle, 1 - leak);
        *(is_stable(&path, (struct plant){1, delay}) ? &low : &high) = middle;
    }
    return high;
}

double stability_usual_gain(double delay, double leak)
{
    return fmin(USUAL_GAIN, floor(100 * SAFE_PART * stability_integrator_limit(delay, leak)) / 100);
}

/* A mode without gain has no loop, whatever its leak. */
bool stability_of_mode(const struct law_spec *law, int mode, double gain, double leak)
{
    struct law_spec alone = law_of_mode(law, mode);
    double whole = gain * (law->mode_gains ? law->mode_gains[mode] : 1);
    struct filter filter = {0};
    const char *key;
    bool stable = true;
    if (filter_create(&filter, &alone, &key, &(struct error){0}) && whole * filter.direct != 0) {
        filter_tune(&filter, law_shares_notches(law) ? gain : whole,
                    law->mode_leaks ? law->mode_leaks[mode] : leak);
        stable = stability_holds(&filter, 0, whole, (struct plant){1, law->delay});
    }
    filter_free(&filter);
    return stable;
}
