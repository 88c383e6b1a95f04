/* aortc calibrate: from the command line to a plan of steps. */
#include "base/files/atomic_file.h"
#include "config/suggest.h"
#include "tools/calibrate/calibrate.h"
#include "tools/calibrate/sets.h"
#include "tools/commands.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

/* In the order that `all` takes them. */
static const struct {
    const struct calibrate_step *step;
    bool in_all;
} table[] = {
    /* clang-format off */
    {&calibrate_dark, false},
    {&calibrate_flat_field, false},
    {&calibrate_spots, true},
    {&calibrate_reference, true},
    {&calibrate_latency, true},
    {&calibrate_interaction, true},
    {&calibrate_control, true},
    {&calibrate_flatten, false},
    {&calibrate_rejection, false},
    {&calibrate_offsets, false},
    {&calibrate_mount, false},
    /* clang-format on */
};

static const struct calibrate_step all = {
    .name = "all",
    .summary = "Every step from spots to control",
    .about =
        "Opens the loop and runs the steps spots, reference, latency, interaction and control.\n"
        "Take the dark first; then turn the calibration source on, in still air, or give --sky.",
    .example = "aortc calibrate all --name tuesday",
};

struct rows {
    struct command_option items[OPTIONS_MAX];
    size_t count;
};

static void add_row(struct rows *rows, bool wanted, struct command_option row)
{
    assert(rows->count < OPTIONS_MAX);
    if (wanted)
        rows->items[rows->count++] = row;
}

static void add_common_rows(struct rows *rows, const struct calibrate_plan *plan, bool judges,
                            struct calibrate_options *options)
{
    bool measures = false, pokes = false, saves = false;
    for (size_t i = 0; i < plan->count; i++) {
        measures |= plan->items[i].step->frames > 0;
        pokes |= plan->items[i].step->takes_amplitude;
        saves |= !plan->items[i].step->saves_nothing;
    }
    add_row(rows, measures,
            (struct command_option){"frames", "N",
                                    "Frames to measure, in place of the step's own number",
                                    .integer = &options->frames, .min = 1, .max = 1e6});
    add_row(rows, measures,
            (struct command_option){
                "settle", "N",
                "Frames to discard after a move of the mirror (default: by the delay)",
                .integer = &options->settle, .min = 0, .max = 1e4});
    add_row(rows, pokes,
            (struct command_option){"amplitude", "A",
                                    "Of the patterns played, in command units (default: chosen)",
                                    .number = &options->amplitude, .min = 1e-12, .max = 1e12});
    add_row(rows, plan->count == 1 && plan->items[0].step->each_sensor,
            (struct command_option){"sensor", "NAME", "Only this one of several sensors",
                                    .text = &options->sensor});
    add_row(rows, plan->count > 1,
            (struct command_option){"sky", NULL,
                                    "On a star in turbulence, with no calibration source",
                                    .flag = &options->sky});
    add_row(rows, saves,
            (struct command_option){"name", "NAME",
                                    "Of the new calibration set (default: the date and time)",
                                    .text = &options->name});
    add_row(rows, judges,
            (struct command_option){
                "force", NULL,
                "Take a result that is known to be bad, and let --out replace a file",
                .flag = &options->force});
    add_row(rows, true,
            (struct command_option){"progress", "json", "Write progress as JSON on standard error",
                                    .text = &options->progress});
    add_row(rows, true, option_socket(&options->socket));
    add_row(rows, true, option_json(&options->json));
}

static bool add_own_rows(struct rows *rows, struct calibrate_plan *plan, struct error *error)
{
    for (size_t i = 0; i < plan->count; i++) {
        const struct calibrate_step *step = plan->items[i].step;
        if (!step->options)
            continue;
        if (!(plan->items[i].settings = calloc(1, step->settings_bytes)))
            return error_no_memory(error);
        struct command_option own[CALIBRATE_STEP_OPTIONS];
        size_t count = step->options(plan->items[i].settings, own);
        for (size_t k = 0; k < count - (plan->count > 1 ? step->options_alone : 0); k++)
            add_row(rows, true, own[k]);
    }
    return true;
}

static bool check_options(const struct calibrate_options *options, struct calibrate_plan *plan,
                          struct error *error)
{
    atomic_file_force |= options->force;
    if (options->progress && strcmp(options->progress, "json") != 0)
        return error_input(error, "--progress takes json, not \"%s\"", options->progress);
    if (options->name && !sets_check_name(options->name, error))
        return false;
    for (size_t i = 0; i < plan->count; i++) {
        const struct calibrate_step *step = plan->items[i].step;
        if (step->check && !step->check(plan->items[i].settings, &plan->offline, error))
            return false;
    }
    return true;
}

/* `operands` is 1 where the step's name is among the arguments. */
static bool parse_and_run(const struct calibrate_step *title, struct calibrate_plan *plan,
                          size_t operands, int argc, char **argv, struct error *error)
{
    struct calibration run = {
        .options.settle = -1, .percent_shown = -1, .in_all = title == &all, .judges = operands};
    struct rows rows = {0};
    struct words words;
    char synopsis[64];
    snprintf(synopsis, sizeof synopsis, "aortc %s%s [options]", operands ? "calibrate " : "",
             title->name);
    bool done = add_own_rows(&rows, plan, error);
    add_common_rows(&rows, plan, run.judges, &run.options);
    const struct usage usage = {synopsis, title->about, title->example, operands,
                                operands, rows.items,   rows.count};
    done = done && options_parse(&usage, argc, argv, &words, error) &&
           check_options(&run.options, plan, error) && calibrate_run(&run, plan, error);
    for (size_t i = 0; i < plan->count; i++)
        free(plan->items[i].settings);
    return done;
}

bool calibrate_command(const struct calibrate_step *step, int argc, char **argv,
                       struct error *error)
{
    struct calibrate_plan plan = {.count = 1};
    plan.items[0].step = step;
    return parse_and_run(step, &plan, 0, argc, argv, error);
}

const struct calibrate_step *calibrate_step_at(size_t index)
{
    return index == 0 ? &all : index <= COUNT_OF(table) ? table[index - 1].step : NULL;
}

size_t calibrate_list_options(const struct calibrate_step *step,
                              struct command_option options[OPTIONS_MAX])
{
    struct calibrate_plan plan = {0};
    if (step != &all)
        plan.items[plan.count++].step = step;
    for (size_t i = 0; step == &all && i < COUNT_OF(table); i++)
        if (table[i].in_all)
            plan.items[plan.count++].step = table[i].step;
    struct rows rows = {0};
    add_common_rows(&rows, &plan, step != &calibrate_tune && step != &calibrate_poke,
                    &(struct calibrate_options){0});
    add_own_rows(&rows, &plan, &(struct error){0});
    for (size_t i = 0; i < plan.count; i++)
        free(plan.items[i].settings);
    memcpy(options, rows.items, sizeof rows.items);
    return rows.count;
}

static bool print_steps(void)
{
    puts("Usage: aortc calibrate STEP [options]\n\n"
         "Measures on the running service, saves the result in a new calibration set, and puts it\n"
         "into use. `aortc calibrate STEP --help` says more.\n\nSteps:");
    for (size_t i = 0; i < COUNT_OF(table); i++)
        printf("  %-13s %s\n", table[i].step->name, table[i].step->summary);
    printf("  %-13s %s\n\nSets:\n%s\nExample:\n  aortc calibrate dark\n  aortc calibrate all\n",
           all.name, all.summary, sets_summary);
    return true;
}

/* The first operand. Which options take a value depends on the step, but only flags are few. */
static const char *step_name(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (argv[i][0] != '-' || !strcmp(argv[i], "--help") || !strcmp(argv[i], "-h"))
            return argv[i];
        i += strcmp(argv[i], "--json") != 0 && strcmp(argv[i], "--force") != 0 &&
             strcmp(argv[i], "--sky") != 0 && !strchr(argv[i], '=');
    }
    return NULL;
}

static bool refuse_step(const char *name, struct error *error)
{
    struct suggestion suggestion = {.typed = name};
    for (size_t i = 0; calibrate_step_at(i); i++)
        suggest_offer(&suggestion, calibrate_step_at(i)->name);
    return suggest_refuse(&suggestion, "step", "aortc calibrate", error);
}

bool command_calibrate(int argc, char **argv, struct error *error)
{
    const char *name = step_name(argc, argv);
    if (!name)
        return error_input(error, "the step is missing; `aortc calibrate --help` lists them");
    if (*name == '-')
        return print_steps();
    if (sets_has_command(name))
        return sets_command(name, argc, argv, error);
    struct calibrate_plan plan = {0};
    bool every = strcmp(name, all.name) == 0;
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (every ? table[i].in_all : strcmp(name, table[i].step->name) == 0)
            plan.items[plan.count++].step = table[i].step;
    if (!plan.count)
        return refuse_step(name, error);
    return parse_and_run(every ? &all : plan.items[0].step, &plan, 1, argc, argv, error);
}
