#include "tools/calibrate/control_report.h"

#include "base/core/log.h"

#include <string.h>

#define PLOT_COLUMNS 64
#define PLOT_ROWS 7 /* a third of a decade each */

static json_t *list_role(const struct reconstructor *reconstructor, enum actuator_role role)
{
    json_t *list = json_array();
    for (size_t i = 0; i < reconstructor->control.shape[0]; i++)
        if (reconstructor->roles[i] == role)
            json_array_append_new(list, json_integer((json_int_t)i));
    return list;
}

static json_t *list_removed(const struct reconstructor_part *part)
{
    json_t *list = json_array();
    if (part->removed[UNSEEN_PISTON])
        json_array_append_new(list, json_string("piston"));
    if (part->removed[UNSEEN_WAFFLE])
        json_array_append_new(list, json_string("waffle"));
    return list;
}

/* Bars on a logarithmic scale, each of the least value that it stands for. */
static void plot_singular_values(const struct reconstructor_part *part)
{
    static const double levels[PLOT_ROWS] = {0.5, 0.2, 0.1, 0.05, 0.02, 0.01, 0};
    const double *singular = part->singular.values;
    int count = part->singular.columns, columns = LESSER(count, PLOT_COLUMNS);
    for (int row = 0; row < PLOT_ROWS; row++) {
        char bars[PLOT_COLUMNS + 1] = "";
        for (int column = 0; column < columns; column++) {
            int last = (column + 1) * count / columns - 1;
            if (singular[last] >= levels[row] * singular[0])
                bars[column] = last < part->kept + part->left_to_others ? '#' : '.';
        }
        printf("  %4g |%s\n", levels[row], bars);
    }
    printf("       the %d singular values over the largest, %.4g: # kept, . cut off\n", count,
           singular[0]);
}

static void report_part(struct calibration *run, const struct reconstructor_part *part,
                        const char *name)
{
    static const char *const removals[] = {"", "; piston removed", "; waffle removed",
                                           "; piston and waffle removed"};
    calibrate_report(
        run, name,
        json_pack("{sisisfsfsssososi}", "modes", part->kept, "modes_possible",
                  part->singular.columns, "condition", part->condition, "cutoff", part->cutoff,
                  "basis", part->basis, "removed", list_removed(part), "singular_values",
                  json_from_numbers(part->singular.values, matrix_count(&part->singular)),
                  "left_to_others", part->left_to_others),
        "%d of %d modes kept (%s), condition number %.3g%s", part->kept, part->singular.columns,
        part->basis, part->condition,
        removals[part->removed[UNSEEN_PISTON] + 2 * part->removed[UNSEEN_WAFFLE]]);
    if (!run->options.json && part->singular.columns > 2)
        plot_singular_values(part);
    if (part->dependent)
        log_warning("%d of the basis's modes add nothing to those before them, and were left out: "
                    "the later ones have moved up",
                    part->dependent);
    if (part->modes > part->kept + part->left_to_others)
        log_warning("the sensor hardly sees %d combinations of the basis's modes, which stay "
                    "uncorrected; ask for fewer --modes",
                    part->modes - part->kept - part->left_to_others);
    if (!part->kept)
        log_warning("the mirror %s is not used: it is not seen, or does nothing that a smaller one "
                    "does not; --joint shares the work instead",
                    part->name);
}

static void report_sum(struct calibration *run, const struct reconstructor *reconstructor)
{
    int kept = 0, possible = 0;
    double condition = 0;
    for (const struct reconstructor_part *part = reconstructor->parts;
         part < reconstructor->parts + reconstructor->part_count; part++) {
        kept += part->kept;
        possible += part->singular.columns;
        condition = fmax(condition, part->condition);
    }
    calibrate_report(
        run, "",
        json_pack("{sisisf}", "modes", kept, "modes_possible", possible, "condition", condition),
        "%d of %d modes kept in all", kept, possible);
}

static bool is_mount(const struct system_layout *layout, const char *name)
{
    for (int i = 0; i < layout->mirror_count; i++)
        if (layout->mirrors[i].mount && strcmp(layout->mirrors[i].name, name) == 0)
            return true;
    return false;
}

void control_report(struct calibration *run, const struct reconstructor *reconstructor,
                    const struct reconstructor_request *request)
{
    bool several = reconstructor->part_count > 1;
    for (int i = 0; i < reconstructor->part_count; i++)
        if (!is_mount(request->optics->layout, reconstructor->parts[i].name))
            report_part(run, &reconstructor->parts[i], several ? reconstructor->parts[i].name : "");
    if (several)
        report_sum(run, reconstructor);
    json_t *slaved = list_role(reconstructor, ROLE_SLAVED);
    json_t *masked = list_role(reconstructor, ROLE_MASKED), *weights = json_array();
    for (int i = 0; i < request->optics->layout->sensor_count; i++)
        json_array_append_new(weights, json_from_number(reconstructor->weights[i]));
    if (!run->options.json && json_array_size(slaved) + json_array_size(masked))
        printf("control: actuators slaved: %zu, masked: %zu\n", json_array_size(slaved),
               json_array_size(masked));
    json_object_update_new(
        calibrate_results(run, ""),
        json_pack("{sososo}", "slaved", slaved, "masked", masked, "weights", weights));
}
