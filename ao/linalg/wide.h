/* Numbers of 32 digits, each the sum of two doubles (Dekker's arithmetic). The compiler's quadruple
 * precision is done in software, and takes several times as long. */
#pragma once

#include <math.h>
#include <stdbool.h>

struct wide {
    double high, low;
};

static inline struct wide wide_of(double value)
{
    return (struct wide){value, 0};
}

/* Exactly. */
static inline struct wide wide_of_sum(double a, double b)
{
    double sum = a + b, of_b = sum - a;
    return (struct wide){sum, (a - (sum - of_b)) + (b - of_b)};
}

static inline struct wide wide_negated(struct wide a)
{
    return (struct wide){-a.high, -a.low};
}

/* sum + a b */
static inline struct wide wide_add_product(struct wide sum, struct wide a, struct wide b)
{
    double product = a.high * b.high;
    double rest = fma(a.high, b.high, -product) + (a.high * b.low + a.low * b.high);
    struct wide total = wide_of_sum(sum.high, product);
    return wide_of_sum(total.high, total.low + (sum.low + rest));
}

static inline struct wide wide_quotient(struct wide a, struct wide b)
{
    double first = a.high / b.high;
    return wide_of_sum(first, wide_add_product(a, wide_of(-first), b).high / b.high);
}

/* False for NaN. */
static inline bool wide_is_within_one(struct wide a)
{
    return fabs(a.high) < 1 || (fabs(a.high) == 1 && a.high * a.low < 0);
}
