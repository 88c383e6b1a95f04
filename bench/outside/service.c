#include "bench/outside/service.h"

#include "base/files/array_file.h"
#include "base/layout/box_table.h"
#include "bench/temporary.h"
#include "tools/client.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE_NS (120 * NS_PER_S)

static bool save_arrays(const struct workload *workload, struct error *error)
{
    const struct loop_spec *spec = &workload->spec;
    size_t height = spec->engine.height, width = spec->engine.width, count = spec->engine.box_count;
    size_t slopes = workload_slopes(workload), actuators = workload_actuators(workload);
    struct array boxes;
    bool done = box_table(&boxes, spec->engine.boxes, count, error);
    const struct {
        const char *name;
        const float *values;
        size_t rows, columns;
    } files[] = {{"boxes.npy", boxes.values, count, 4},
                 {"dark.npy", spec->sensor.dark, height, width},
                 {"flat_field.npy", spec->sensor.flat_field, height, width},
                 {"map.npy", workload->indices, height, width},
                 {"reference.npy", spec->sensor.reference, 1, slopes},
                 {"flat.npy", spec->shapes[LOOP_FLAT], 1, actuators},
                 {"matrix.npy", spec->matrix, actuators, slopes}};
    for (size_t i = 0; done && i < COUNT_OF(files); i++)
        done = !files[i].values || array_save(&(struct array){2,
                                                              {files[i].rows, files[i].columns},
                                                              (float *)files[i].values,
                                                              PIXEL_F32},
                                              temporary_path(files[i].name).text, NULL, error);
    array_free(&boxes);
    return done;
}

/* A thread that shares its core is left unpinned, so that it sleeps. */
static void write_threads(FILE *file, const struct loop_spec *wishes)
{
    const struct engine_spec *engine = &wishes->engine;
    fprintf(file, "[compute]\nengine = %s\nprecision = %s\nthreads = %d\n", engine->name,
            precision_names[engine->precision], 1 + engine->worker_count);
    if (engine->device != ENGINE_ANY_DEVICE)
        fprintf(file, "device = %d\n", engine->device);
    if (engine->max_kernel_ns)
        fprintf(file, "max_kernel_ms = %g\n", (double)engine->max_kernel_ns / NS_PER_MS);
    fprintf(file, "[realtime]\npriority = %d\n", wishes->output.priority);
    if (!wishes->ingest.shared)
        fprintf(file, "ingest_core = %d\n", wishes->ingest.core);
    if (!wishes->output.shared)
        fprintf(file, "output_core = %d\n", wishes->output.core);
    for (int i = 0; i < engine->worker_count; i++)
        fprintf(file, "%s%d", i ? "," : "worker_cores = ", engine->workers[i].core);
    fputc('\n', file);
}

/* Random pixels never answer the mirror, and a lost frame or a stall only counts as missed. */
static bool save_configuration(const char *path, const struct loop_spec *wishes,
                               const struct link *link, struct error *error)
{
    const struct workload *workload = link->workload;
    const struct loop_spec *spec = &workload->spec;
    const char *driver = plan_driver_names[link->driver];
    FILE *file = fopen(path, "we");
    if (!file)
        return error_runtime(error, "cannot write %s: %m", path);
    fprintf(file,
            "[service]\nsocket = socket\nfreeze_ms = 60000\n"
            "[trip]\ndivergence = off\ndamaged_frames = 0\n"
            "[camera]\ndriver = %s\n%s\nwidth = %d\nheight = %d\ntimeout_ms = 3600000\n%s"
            "[sensor]\nboxes = boxes.npy\ndark = dark.npy\nflat_field = flat_field.npy\n"
            "reference = reference.npy\nthreshold = %.9g\n"
            "[control]\nmatrix = matrix.npy\ngain = %.9g\nleak = %.9g\n"
            "[mirror]\ndriver = %s\n%s\nactuators = %d\nflat = flat.npy\n"
            "min = %.9g\nmax = %.9g\nmax_step = %.9g\n",
            driver, link->camera_keys, workload->raw_width, workload->raw_height,
            workload->indices ? "pixel_map = map.npy\n" : "", spec->sensor.levels[0].threshold,
            spec->settings.gain, spec->settings.leak, driver, link->mirror_keys,
            spec->engine.actuators, spec->limits.min, spec->limits.max, spec->limits.max_step);
    write_threads(file, wishes);
    return fclose(file) == 0 || error_runtime(error, "cannot write %s: %m", path);
}

static bool explain_end(struct outside_service *service, struct error *error)
{
    char line[sizeof error->text] = "it ended without a word";
    service->child.process = 0;
    while (fgets(line, sizeof line, service->child.output))
        line[strcspn(line, "\n")] = '\0';
    return error_runtime(error, "the service did not start: %.900s", line);
}

static bool await_socket(struct outside_service *service, struct error *error)
{
    int64_t end_ns = clock_now_ns() + PATIENCE_NS;
    while (!(service->client = client_connect(temporary_path("socket").text, error))) {
        if (waitpid(service->child.process, NULL, WNOHANG) != 0)
            return explain_end(service, error);
        if (clock_now_ns() > end_ns)
            return false;
        clock_sleep_until(clock_now_ns() + 10 * NS_PER_MS);
    }
    return true;
}

bool outside_service_start(struct outside_service *service, const struct loop_spec *wishes,
                           const struct link *link, struct error *error)
{
    *service = (struct outside_service){0};
    struct temporary_path path = temporary_path("bench.ini");
    if (!save_arrays(link->workload, error) ||
        !save_configuration(path.text, wishes, link, error) ||
        !child_spawn(&service->child, (const char *[]){"aortc", "run", path.text, NULL}, SIGTERM,
                     error) ||
        !await_socket(service, error))
        return false;
    json_t *reply = client_command(service->client, "close", error);
    json_decref(reply);
    temporary_remove("matrix.npy"); /* the bulk, should the benchmark be killed */
    return reply;
}

bool outside_service_ask(struct outside_service *service, double *p50_us, struct error *error)
{
    json_t *status = client_command(service->client, "status", error);
    const char *state = json_member_text(status, "state");
    *p50_us = json_member_number(json_object_get(status, "latency_us"), "p50");
    bool closed = status && (strcmp(state, "closed") == 0 ||
                             error_runtime(error, "the loop ended in the state %s: %s", state,
                                           json_member_text(status, "fault")));
    json_decref(status);
    return closed;
}

void outside_service_stop(struct outside_service *service)
{
    client_close(service->client);
    child_dismiss(&service->child, SIGTERM);
}
