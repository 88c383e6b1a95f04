#include "bench/plan.h"

#include "base/core/common.h"
#include "base/core/text.h"
#include "bench/laws.h"
#include "bench/schedule.h"
#include "config/value.h"
#include "kernels/choice.h"
#include "rtc/parameters/loading.h"
#include "rtc/parameters/spec.h"
#include "tools/options.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#define MOST_FRAMES 100000000
#define JUMBO_BYTES 9000
#define UNSET (-1)

const char *const readout_names[READOUTS] = {"whole", "streamed"};
const char *const plan_engine_names[PLAN_ENGINES] = {"cuda", "cuda-launch", "cpu"};
const char *const plan_driver_names[PLAN_DRIVERS] = {"udp", "shm"};
const char *const precision_names[PRECISIONS] = {"fp32", "fp16"};
const char *const load_phrases[LOADS] = {"", ", with swaps", ", with the neighbour",
                                         ", with clients", ", beside the solver"};

/* The options that need more work, as they were typed. */
struct typed {
    const char *sizes, *sensors, *laws, *engines, *readouts, *precisions, *threads, *cores;
    const char *orders, *drivers;
    int priority, search, brightest;
    struct words overrides;
};

static const struct usage about = {
    .synopsis = "aortc bench [CONFIG] [options]",
    .about = "Measures the latency of the production loop, from the last pixel to the mirror\n"
             "driver, on random frames. With CONFIG it measures that system, and opens no device.",
    .example = "aortc bench --size elt --engine cuda,cuda-launch --frames 10000 --svg elt.svg",
    .max_operands = 1,
};

static void describe_sensors(char *text, size_t size, const struct sensor_kind *kinds)
{
    text_append(text, size, "%s (the default)", kinds->name);
    for (int i = 1; i < SENSOR_KINDS; i++)
        text_append(text, size, "%s%s", i + 1 < SENSOR_KINDS ? ", " : " or ", kinds[i].name);
}

// NOLINTNEXTLINE(readability-function-size): it is one table
static bool read_options(struct plan *plan, struct typed *typed, int argc, char **argv,
                         struct error *error)
{
    char sensors[256] = "";
    describe_sensors(sensors, sizeof sensors, plan->kinds);
    const struct command_option options[] = {
        {"size", "S,...", "lab, xao, elt, mcao (by default those), morfeo, or a shape: 43x20x1600",
         .text = &typed->sizes},
        {"sensor", "S,...", sensors, .text = &typed->sensors},
        {"search", "PX", "Of correlation (default: 2)", .integer = &typed->search, .min = 1,
         .max = CORRELATION_MAX_SEARCH},
        {"brightest", "N", "Pixels that the sensor brightest counts (default: 12)",
         .integer = &typed->brightest, .min = 1, .max = MAX_FRAME_SIDE},
        {"law", "L,...", "integrator (the default), modal, iir, pol or predict",
         .text = &typed->laws},
        {"engine", "E,...", "cuda, cuda-launch or cpu (default: all that can run)",
         .text = &typed->engines},
        {"readout", "R,...", "whole or streamed (default: both)", .text = &typed->readouts},
        {"order", "O,...", "Of the readout: top-down (the default), middle-out or ocam2",
         .text = &typed->orders},
        {"driver", "D,...", "Also time a real service from outside, through udp or shm",
         .text = &typed->drivers},
        {"precision", "P,...", "fp32 (the default) or fp16", .text = &typed->precisions},
        {"threads", "N,...", "Threads of the CPU engine (default: 1)", .text = &typed->threads},
        {"frames", "N", "Timed frames in each row (default: a second's worth)",
         .integer = &plan->frames, .min = 1, .max = MOST_FRAMES},
        {"rate", "HZ", "Frame rate (default: 1000, or less where an engine needs it)",
         .number = &plan->rate_hz, .min = 1, .max = 100000},
        {"strips", "N", "Strips of a streamed frame (default: 16)", .integer = &plan->strips,
         .min = 1, .max = MAX_FRAME_SIDE},
        {"readout-share", "PART", "Of the period that the readout fills (default: 0.5)",
         .number = &plan->readout_share, .min = 0.01, .max = 1},
        {"shuffle", NULL, "Put the boxes in random order", .flag = &plan->shuffle},
        {"swap", NULL, "Play each row again while the matrix is replaced over and over",
         .flag = &plan->loads[LOAD_SWAPS]},
        {"neighbour", NULL, "Play each row again while a second process uses the GPU",
         .flag = &plan->loads[LOAD_NEIGHBOUR]},
        {"watch", NULL, "Play each row again with a dashboard and a recorder attached",
         .flag = &plan->loads[LOAD_CLIENTS]},
        {"solve", NULL, "Play each row again while control matrices are made beside it",
         .flag = &plan->loads[LOAD_SOLVES]},
        {"gige", NULL, "Instead, compare the two GigE Vision receivers (xao, on the CPU)",
         .flag = &plan->gige},
        {"supervisor", NULL, "Instead, close the loop without tasks and with all (elt, streamed)",
         .flag = &plan->supervisor},
        {"packet-size", "BYTES", "Of --gige's packets (default: 9000)",
         .integer = &plan->packet_size, .min = 576, .max = 65500},
        {"max-kernel-ms", "MS", "The cuda kernel leaves the GPU this often (default: never)",
         .number = &plan->max_kernel_ms, .min = 1, .max = 1000},
        {"cores", "C,...",
         "For the ingest thread, the output thread, then workers (default: the best)",
         .text = &typed->cores},
        {"priority", "N", "Ask for SCHED_FIFO at this priority", .integer = &typed->priority,
         .min = 0, .max = 99},
        {"device", "N", "The GPU's number", .integer = &plan->device, .min = 0, .max = 31},
        {"quick", NULL, "Only the rows: no floors, sgemv or histograms", .flag = &plan->quick},
        {"csv", "FILE", "Also write the rows as CSV", .text = &plan->csv_path},
        {"svg", "FILE", "Also plot the distributions", .text = &plan->svg_path},
        option_force(),
        option_json(&plan->json),
        option_set(&typed->overrides),
    };
    struct usage usage = about;
    usage.options = options;
    usage.option_count = COUNT_OF(options);
    struct words operands;
    if (!options_parse(&usage, argc, argv, &operands, error))
        return false;
    plan->config_path = operands.count ? operands.items[0] : NULL;
    return plan->config_path || typed->overrides.count == 0 ||
           error_input(error, "--set changes a key of a CONFIG, and none was given");
}

bool picks_has(const struct picks *picks, int item)
{
    for (int i = 0; i < picks->count; i++)
        if (picks->items[i] == item)
            return true;
    return false;
}

static void pick(struct picks *picks, int item)
{
    if (!picks_has(picks, item))
        picks->items[picks->count++] = item;
}

static bool refuse_name(const char *option, const char *word, size_t length,
                        const char *const *names, int count, struct error *error)
{
    char list[128] = "";
    for (int i = 0; i < count; i++)
        text_append(list, sizeof list, "%s%s", i ? ", " : "", names[i]);
    return error_input(error, "--%s has no \"%.*s\"; there are %s", option, (int)LESSER(length, 64),
                       word, list);
}

/* Of a list with commas. Returns its length. */
static size_t next_word(const char **text)
{
    *text += strspn(*text, " ");
    return strcspn(*text, ",");
}

static bool pick_names(struct picks *picks, const char *option, const char *text,
                       const char *const *names, int count, struct error *error)
{
    for (size_t length; text; text = text[length] ? text + length + 1 : NULL) {
        length = next_word(&text);
        int i = 0;
        while (i < count &&
               (strlen(names[i]) != length || strncasecmp(names[i], text, length) != 0))
            i++;
        if (i == count)
            return refuse_name(option, text, length, names, count, error);
        pick(picks, i);
    }
    return true;
}

static bool pick_threads(struct picks *picks, const char *text, struct error *error)
{
    char *end;
    for (const char *next = text; next; next = *end ? end + 1 : NULL) {
        long threads = strtol(next, &end, 10);
        if (threads < 1 || threads > 1 + ENGINE_MAX_WORKERS || (*end && *end != ',') ||
            picks->count == PLAN_MAX_LIST)
            return error_input(error, "--threads takes up to %d numbers from 1 to %d, not \"%s\"",
                               PLAN_MAX_LIST, 1 + ENGINE_MAX_WORKERS, text);
        pick(picks, (int)threads);
    }
    return true;
}

static bool pick_size(struct plan *plan, const struct size *size, struct error *error)
{
    for (int i = 0; i < plan->sizes.count; i++)
        if (strcmp(plan->sizes.items[i].name, size->name) == 0)
            return true;
    if (plan->sizes.count == PLAN_MAX_LIST)
        return error_input(error, "--size takes up to %d sizes", PLAN_MAX_LIST);
    plan->sizes.items[plan->sizes.count++] = *size;
    return true;
}

static bool pick_sizes(struct plan *plan, const char *text, struct error *error)
{
    for (int i = 0; !text && !plan->config_path && i < SIZE_COUNT; i++)
        if (sizes[i].by_default)
            plan->sizes.items[plan->sizes.count++] = sizes[i];
    for (size_t length; text; text = text[length] ? text + length + 1 : NULL) {
        struct size size;
        length = next_word(&text);
        if (!size_read(&size, text, (int)length, error) || !pick_size(plan, &size, error))
            return false;
    }
    return true;
}

/* Gives a level that was typed to the sensor that has one. */
static bool set_level(int *level, int typed, bool picked)
{
    if (*level && typed)
        *level = typed;
    return *level && picked;
}

static bool pick_sensors(struct plan *plan, const struct typed *typed, struct error *error)
{
    const char *names[SENSOR_KINDS], *text = typed->sensors;
    for (int i = 0; i < SENSOR_KINDS; i++)
        names[i] = plan->kinds[i].name;
    if (text && plan->sizes.count == 0)
        return error_input(error, "--sensor is for a --size; a CONFIG has its own sensors");
    if (!pick_names(&plan->sensors, "sensor", text ? text : names[0], names, SENSOR_KINDS, error))
        return false;
    bool searches = false, counts = false;
    for (int i = 0; i < SENSOR_KINDS; i++) {
        bool picked = picks_has(&plan->sensors, i);
        searches |= set_level(&plan->kinds[i].levels.search, typed->search, picked);
        counts |= set_level(&plan->kinds[i].levels.brightest, typed->brightest, picked);
    }
    if (typed->search && !searches)
        return error_input(error, "--search is for --sensor correlation");
    return !typed->brightest || counts ||
           error_input(error, "--brightest is for --sensor brightest");
}

/* `asked` is "auto" for all that can run. */
static bool pick_engines(struct plan *plan, const char *asked, struct error *error)
{
    bool all = strcmp(asked, "auto") == 0;
    if (!all &&
        !pick_names(&plan->engines, "engine", asked, plan_engine_names, PLAN_ENGINES, error))
        return false;
    struct gpu_list found = {0};
    if (all || picks_has(&plan->engines, PLAN_CUDA) || picks_has(&plan->engines, PLAN_CUDA_LAUNCH))
        found.count = engine_list_gpus(found.gpus, COUNT_OF(found.gpus), &found.why_none);
    struct choice choice;
    struct engine_spec spec = {
        .name = "auto", .device = plan->device, .max_kernel_ns = plan_max_kernel_ns(plan)};
    if (all && !choice_make(&choice, &spec, &found, error))
        return false;
    for (int engine = 0; engine < PLAN_ENGINES; engine++) {
        spec.name = plan_engine_names[engine];
        bool named = picks_has(&plan->engines, engine);
        if ((all || named) && choice_make(&choice, &spec, &found, error)) {
            pick(&plan->engines, engine);
            if (engine != PLAN_CPU)
                plan->gpu = found.gpus[plan->device = choice.device];
        } else if (named) {
            return found.count ? false
                               : error_runtime(error, "%s needs a GPU, but %s; use --engine cpu",
                                               spec.name, found.why_none.text);
        }
    }
    return true;
}

static bool read_cores(struct cores *cores, const char *text, struct error *error)
{
    static const struct config_key key = {.type = CONFIG_CORES, .max = CPU_SETSIZE - 1};
    cores->count = value_cores(&key, text, cores->list, error);
    return cores->count > 0 || error_prefix(error, "--cores: ");
}

static bool place_threads(struct plan *plan, const struct typed *typed, struct error *error)
{
    if (typed->priority != UNSET)
        plan->cores.priority = typed->priority;
    if (typed->cores && !read_cores(&plan->cores, typed->cores, error))
        return false;
    if (!cores_check(&plan->cores, error))
        return false;
    if (!typed->cores)
        cores_complete(&plan->cores, plan_gpu(plan));
    cores_complete(&plan->all_cores, plan_gpu(plan));
    return true;
}

/* The configuration stands in for the options that were left out. */
static bool read_config(struct plan *plan, struct typed *typed, struct error *error)
{
    struct rtc_options options = {plan->config_path, typed->overrides.items,
                                  typed->overrides.count};
    plan->setup = setup_load(&options, 0, 0, error);
    if (!plan->setup)
        return false;
    struct loop_spec spec = setup_loop_spec(plan->setup);
    plan->lock_memory = config_switch(plan->setup->config, "realtime.lock_memory");
    if (!typed->engines)
        typed->engines = spec.engine.name;
    if (!typed->laws)
        pick(&plan->laws, laws_number(&spec.law));
    if (!typed->precisions)
        pick(&plan->precisions, spec.engine.precision);
    if (!typed->threads)
        pick(&plan->threads, 1 + spec.engine.worker_count);
    if (plan->device == ENGINE_ANY_DEVICE)
        plan->device = spec.engine.device;
    if (!plan->max_kernel_ms)
        plan->max_kernel_ms = (double)spec.engine.max_kernel_ns / NS_PER_MS;
    plan->cores = (struct cores){
        CORE_FIRST_WORKER, {spec.ingest.core, spec.output.core}, spec.output.priority};
    for (int i = 0; i < spec.engine.worker_count; i++)
        plan->cores.list[plan->cores.count++] = spec.engine.workers[i].core;
    return true;
}

/* Before CUDA could start, which the process that measures would not inherit. */
static bool narrow_for_gige(struct plan *plan, struct typed *typed, struct error *error)
{
    if (!plan->gige)
        return !plan->packet_size || error_input(error, "--packet-size is for --gige");
    const char *lists[] = {typed->sensors, typed->precisions, typed->threads};
    bool more = plan->config_path || typed->laws || typed->orders || typed->drivers ||
                plan->csv_path || plan->svg_path || plan->loads[LOAD_SWAPS] ||
                plan->loads[LOAD_NEIGHBOUR] || plan->loads[LOAD_CLIENTS] ||
                plan->loads[LOAD_SOLVES] ||
                (typed->engines && strcasecmp(typed->engines, "cpu") != 0);
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        more |= lists[i] && strchr(lists[i], ',');
    typed->engines = "cpu";
    typed->sizes = typed->sizes ? typed->sizes : "xao";
    plan->packet_size = plan->packet_size ? plan->packet_size : JUMBO_BYTES;
    return !more ||
           error_input(error,
                       "--gige measures named sizes on the CPU engine and the integrator, with one "
                       "sensor, precision and count of threads, as text or JSON");
}

static bool narrow_for_supervisor(struct plan *plan, struct typed *typed, struct error *error)
{
    if (!plan->supervisor)
        return true;
    const char *lists[] = {typed->sizes, typed->engines, typed->precisions, typed->threads};
    bool more = plan->gige || typed->orders || typed->drivers || plan->config_path || typed->laws ||
                typed->sensors || plan->shuffle || plan->csv_path || plan->svg_path ||
                memchr(plan->loads + 1, true, LOADS - 1);
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        more |= lists[i] && strchr(lists[i], ',');
    typed->sizes = typed->sizes ? typed->sizes : "elt";
    return !more ||
           error_input(error, "--supervisor measures one size on one engine, with a sensor "
                              "and a law of its own, as text or JSON");
}

static bool pick_cameras(struct plan *plan, const struct typed *typed, struct error *error)
{
    if (typed->orders && plan->sizes.count == 0)
        return error_input(error, "--order is for a --size; a CONFIG has its own camera.pixel_map");
    bool plain = !plan->config_path && plan->sensors.count == 1 && plan->sensors.items[0] == 0 &&
                 plan->laws.count == picks_has(&plan->laws, LAW_INTEGRATOR);
    if (typed->drivers && !plain)
        return error_input(error,
                           "--driver measures a --size, with the centroid and the integrator");
    return pick_names(&plan->orders, "order",
                      typed->orders ? typed->orders : readout_order_names[ORDER_TOP_DOWN],
                      readout_order_names, READOUT_ORDERS, error) &&
           pick_names(&plan->drivers, "driver", typed->drivers, plan_driver_names, PLAN_DRIVERS,
                      error);
}

static bool wants_solver(const struct plan *plan)
{
    struct engine_spec spec = {.solver = ENGINE_SOLVER_AUTO};
    for (int i = 0; i < plan->sizes.count; i++)
        spec.actuators = GREATER(spec.actuators, plan->sizes.items[i].actuators);
    if (plan->loads[LOAD_SOLVES] || engine_wants_solver(&spec))
        return true;
    if (plan->setup)
        spec = setup_loop_spec(plan->setup).engine;
    return engine_wants_solver(&spec);
}

bool plan_make(struct plan *plan, int argc, char **argv, struct error *error)
{
    *plan = (struct plan){.strips = 16,
                          .readout_share = USUAL_READOUT_SHARE,
                          .loads[LOAD_NONE] = true,
                          .device = ENGINE_ANY_DEVICE};
    struct typed typed = {.readouts = "whole,streamed", .priority = UNSET};
    sensors_list_kinds(plan->kinds);
    if (!read_options(plan, &typed, argc, argv, error) || !narrow_for_gige(plan, &typed, error) ||
        !narrow_for_supervisor(plan, &typed, error) || !pick_sizes(plan, typed.sizes, error) ||
        !pick_sensors(plan, &typed, error) ||
        !pick_names(&plan->laws, "law", typed.laws, laws_names, BENCH_LAWS, error) ||
        !pick_names(&plan->readouts, "readout", typed.readouts, readout_names, READOUTS, error) ||
        !pick_names(&plan->precisions, "precision", typed.precisions, precision_names, PRECISIONS,
                    error) ||
        !pick_threads(&plan->threads, typed.threads, error) || !pick_cameras(plan, &typed, error) ||
        (plan->config_path && !read_config(plan, &typed, error)))
        return false;
    if (plan->laws.count == 0)
        pick(&plan->laws, LAW_INTEGRATOR);
    if (plan->precisions.count == 0)
        pick(&plan->precisions, ENGINE_FP32);
    if (plan->threads.count == 0)
        pick(&plan->threads, 1);
    if (wants_solver(plan))
        engine_expect_solver();
    return pick_engines(plan, typed.engines ? typed.engines : "auto", error) &&
           place_threads(plan, &typed, error);
}
