#include "rtc/service/transfer.h"

#include "ao/control/filter.h"
#include "rtc/parameters/laws.h"

#include <math.h>

#define MOST_FREQUENCIES 4096

/* One mode's law. An integrator is a filter without sections. */
struct lane {
    struct filter filter;
    int column;
    double gain;
};

static bool make_lane(struct lane *lane, const struct setup *setup, double number,
                      struct error *error)
{
    struct law_spec spec = laws_spec(setup);
    const char *key;
    if (number < 0 || number != floor(number) ||
        number >= (law_uses_modes(&spec) ? spec.mode_count : MAX_ACTUATORS))
        return error_input(error, "\"mode\" must be one of the %d modes, counted from 0",
                           spec.mode_count);
    int mode = (int)number;
    if (!filter_create(&lane->filter, &spec, &key, error))
        return false;
    double gain = config_number(setup->config, "control.gain");
    filter_tune(&lane->filter, gain,
                spec.mode_leaks ? spec.mode_leaks[mode]
                                : config_number(setup->config, "control.leak"));
    lane->column = lane->filter.columns > 1 ? mode : 0;
    lane->gain = gain * (spec.mode_gains ? spec.mode_gains[mode] : 1);
    return true;
}

static double complex transfer_at(const struct lane *lane, double frequency)
{
    const struct filter *filter = &lane->filter;
    double angle = 2 * M_PI * frequency;
    double complex forward = filter_response(filter, NULL, lane->column, lane->gain, angle);
    return filter->open_loop ? forward / (1 - filter_delay(filter, angle) * forward) : forward;
}

static json_t *list_values(const struct lane *lane, const json_t *frequencies)
{
    json_t *real = json_array(), *imaginary = json_array();
    size_t i;
    const json_t *frequency;
    json_array_foreach (frequencies, i, frequency) {
        double complex value = transfer_at(lane, json_number_value(frequency));
        json_array_append_new(real, json_from_number(creal(value)));
        json_array_append_new(imaginary, json_from_number(cimag(value)));
    }
    return json_pack("{soso}", "real", real, "imaginary", imaginary);
}

static bool check_frequencies(const json_t *frequencies, struct error *error)
{
    bool sound = json_is_array(frequencies) && json_array_size(frequencies) <= MOST_FREQUENCIES;
    size_t i;
    const json_t *frequency;
    json_array_foreach (frequencies, i, frequency)
        sound = sound && json_number_value(frequency) > 0 && json_number_value(frequency) <= 0.5;
    return sound || error_input(error,
                                "\"frequencies\" must list up to %d numbers above 0 and up to 0.5, "
                                "in cycles for each frame",
                                MOST_FREQUENCIES);
}

json_t *transfer_report(struct service *service, const json_t *request, struct error *error)
{
    const json_t *frequencies = json_object_get(request, "frequencies");
    if (!check_frequencies(frequencies, error))
        return NULL;
    struct lane lane = {0};
    pthread_mutex_lock(&service->store.config_lock);
    bool made = make_lane(&lane, service->store.setup, json_member_number(request, "mode"), error);
    pthread_mutex_unlock(&service->store.config_lock);
    json_t *fields = made ? list_values(&lane, frequencies) : NULL;
    filter_free(&lane.filter);
    return fields;
}
