#include "rtc/parameters/law_lists.h"

#include "config/value.h"
#include "rtc/rtc.h"

#include <ctype.h>
#include <float.h>
#include <stdio.h>
#include <string.h>

#define BETWEEN " \t,[]()" /* the brackets come with a list pasted from Python */
#define USUAL_WIDTH 0.05   /* of the frequency */
#define USUAL_DEPTH_DB 30

/* Reads the numbers of `length` characters. Returns how many there are, or -1. */
static int read_numbers(const char *text, size_t length, double *numbers, int room,
                        struct error *error)
{
    static const struct config_key any = {.type = CONFIG_NUMBER, .min = -FLT_MAX, .max = FLT_MAX};
    const char *end = text + length;
    int count = 0;
    for (size_t span; (text += strspn(text, BETWEEN)) < end; text += span) {
        span = strcspn(text, BETWEEN);
        char word[128];
        struct config_value value;
        snprintf(word, sizeof word, "%.*s", (int)span, text);
        if (count == room) {
            error_input(error, "\"%s\" is one number too many; %d is the most", word, room);
            return -1;
        }
        if (!value_convert(&any, word, "", &value, error))
            return -1;
        numbers[count++] = value.number;
    }
    return count;
}

/* A single number may have a decimal comma, so 47,5 could be one frequency or two. */
static bool check_commas(const char *text, struct error *error)
{
    for (const char *at = text; !strchr(text, '.') && (at = strchr(at + 1, ','));)
        if (isdigit((unsigned char)at[-1]) && isdigit((unsigned char)at[1]))
            return error_input(error, "a comma between digits is ambiguous; write a decimal point, "
                                      "or put a space after the comma");
    return true;
}

static bool read_polynomial(struct law_polynomial *polynomial, const char *text,
                            struct error *error)
{
    if (!check_commas(text, error))
        return false;
    polynomial->taps = read_numbers(text, strlen(text), polynomial->values, LAW_MAX_TAPS, error);
    return polynomial->taps > 0 ||
           (polynomial->taps == 0 && error_input(error, "give coefficients, such as 1, -0.5"));
}

static bool read_numerator(struct law_spec *spec, const char *text, struct error *error)
{
    return read_polynomial(&spec->numerator, text, error);
}

static bool read_denominator(struct law_spec *spec, const char *text, struct error *error)
{
    return read_polynomial(&spec->denominator, text, error);
}

static bool read_lead(struct law_spec *spec, const char *text, struct error *error)
{
    double hz[2];
    int count = read_numbers(text, strlen(text), hz, 2, error);
    if (count < 0)
        return false;
    if (count < 2 || hz[0] <= 0)
        return error_input(error,
                           "give two frequencies, the zero's and the pole's, such as 60, 300");
    spec->lead_zero_hz = hz[0];
    spec->lead_pole_hz = hz[1];
    return true;
}

static bool read_notches(struct law_spec *spec, const char *text, struct error *error)
{
    if (!check_commas(text, error))
        return false;
    for (size_t length; *text; text += length + (text[length] == ',')) {
        length = strcspn(text, ",");
        double numbers[3];
        int count = read_numbers(text, length, numbers, 3, error);
        if (count < 0)
            return error_prefix(error, "a notch is a frequency, a width and a depth: ");
        if (count > 0 && spec->notch_count == LAW_MAX_NOTCHES)
            return error_input(error, "there may be %d notches at most", LAW_MAX_NOTCHES);
        if (count > 0)
            spec->notches[spec->notch_count++] =
                (struct law_notch){numbers[0], count > 1 ? numbers[1] : USUAL_WIDTH * numbers[0],
                                   count > 2 ? numbers[2] : USUAL_DEPTH_DB};
    }
    return true;
}

static const struct {
    const char *key;
    bool (*read)(struct law_spec *spec, const char *text, struct error *error);
} lists[] = {{"control.numerator", read_numerator},
             {"control.denominator", read_denominator},
             {"control.lead", read_lead},
             {"control.notches", read_notches}};

bool rtc_read_law_list(struct law_spec *spec, const char *key, const char *text,
                       struct error *error)
{
    for (size_t i = 0; *text && i < COUNT_OF(lists); i++)
        if (strcmp(key, lists[i].key) == 0)
            return lists[i].read(spec, text, error);
    return true;
}

bool law_lists_read(struct law_spec *spec, const struct config *config, const char **key,
                    struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        const char *text = config_text(config, *key = lists[i].key);
        if (text && *text && !lists[i].read(spec, text, error))
            return false;
    }
    return true;
}
