#include "tools/calibrate/model.h"

#include "ao/model/facts.h"

static double number_of(void *client, const char *key)
{
    json_t *reply = client_get(client, key, &(struct error){0});
    const json_t *value = json_object_get(reply, "value");
    double number = json_is_number(value) ? json_number_value(value) : NAN;
    json_decref(reply);
    return number;
}

struct model_facts calibrate_model_facts(struct calibration *run)
{
    struct model_facts facts;
    model_facts_read(&facts, &run->layout, number_of, run->client);
    return facts;
}

bool calibrate_fit_model(struct calibration *run, const struct array *interaction,
                         struct system_model *model, struct error *error)
{
    const struct model_facts facts = calibrate_model_facts(run);
    return model_fit(model, &run->layout, interaction, &facts, error);
}
