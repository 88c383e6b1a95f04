#include "rtc/supervisor/history.h"

#include "base/core/dot.h"
#include "base/os/clock.h"
#include "rtc/parameters/spec.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define POWER_FRAMES 65536 /* so that a change is judged even after other tasks' long steps */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    bool wanted;
    uint64_t revision; /* of the newest snapshot seen */
    int slopes, actuators;
    float bias[MAX_ACTUATORS];
    uint64_t next; /* the ring index to be read */
    uint64_t start, end;
    struct telemetry_record *record;
    float *values; /* (HISTORY_FRAMES, slopes + actuators) */
    struct entry {
        struct history_frame frame;
        int64_t pixel_ns;
    } entries[HISTORY_FRAMES];
    float powers[POWER_FRAMES];
} history;

static void start_afresh(void)
{
    history.start = history.end;
    history.next = UINT64_MAX;
}

static void drop_room(void)
{
    free(history.values);
    free(history.record);
    history.values = NULL;
    history.record = NULL;
    start_afresh();
}

static bool make_room(void)
{
    if (history.values)
        return true;
    history.record = malloc(telemetry_record_bytes(history.slopes, history.actuators));
    history.values =
        malloc((size_t)HISTORY_FRAMES * (history.slopes + history.actuators) * sizeof(float));
    if (!history.record || !history.values)
        drop_room();
    return history.values;
}

void history_keep_frames(bool wanted)
{
    pthread_mutex_lock(&lock);
    history.wanted = wanted;
    if (!wanted)
        drop_room();
    pthread_mutex_unlock(&lock);
}

static bool user_changed_meaning(const struct snapshot *snapshot)
{
    static const enum parameter_kind kinds[] = {PARAMETER_BOXES, PARAMETER_MATRIX,
                                                PARAMETER_INTERACTION, PARAMETER_MODES};
    const struct config *config = snapshot->setup.config;
    bool changed = task_user_has_set(snapshot, "control.delay", history.revision);
    FOR_EACH_PARAMETER (id, config)
        for (size_t i = 0; i < COUNT_OF(kinds); i++)
            changed |=
                id.kind == kinds[i] &&
                task_user_has_set(snapshot, parameter_key(config, id).text, history.revision);
    return changed;
}

/* Returns whether it has changed. */
static bool follow_bias(const struct setup *setup)
{
    struct loop_spec spec = setup_loop_spec(setup);
    bool changed = false;
    for (int i = 0; i < history.actuators; i++) {
        float bias = 0;
        for (enum loop_shape shape = 0; shape < LOOP_SHAPES; shape++)
            bias += shape != LOOP_PARK && spec.shapes[shape] ? spec.shapes[shape][i] : 0;
        changed |= bias != history.bias[i];
        history.bias[i] = bias;
    }
    return changed;
}

static void follow(const struct snapshot *snapshot)
{
    const struct geometry *geometry = &snapshot->setup.geometry;
    if (geometry->slopes != history.slopes || geometry->actuators != history.actuators)
        drop_room();
    history.slopes = geometry->slopes;
    history.actuators = geometry->actuators;
    if (follow_bias(&snapshot->setup) || user_changed_meaning(snapshot) ||
        snapshot_changed_at(snapshot, "mirror.disturbance") > history.revision)
        start_afresh();
    history.revision = snapshot->revision;
}

static float *values_at(uint64_t place)
{
    return history.values + place % HISTORY_FRAMES * (history.slopes + history.actuators);
}

VECTORISED static float mean_square(const float *values, int count)
{
    return dot(values, values, count) / (float)count;
}

static void keep(uint64_t index, struct telemetry_record *record)
{
    int slopes = history.slopes, actuators = history.actuators;
    float power = mean_square(record->values, slopes), *values = values_at(history.end);
    if (!isfinite(power))
        return;
    memcpy(values, record->values, slopes * sizeof(float));
    for (int i = 0; i < actuators; i++)
        values[slopes + i] = record->values[slopes + i] - history.bias[i];
    history.powers[history.end % POWER_FRAMES] = power;
    history.entries[history.end++ % HISTORY_FRAMES] = (struct entry){
        {index, record->frame, record->clipped, *telemetry_probe(record, slopes, actuators)},
        record->pixel_ns};
}

static void read_ring(const struct ring *records, uint64_t end)
{
    size_t bytes = telemetry_record_bytes(history.slopes, history.actuators);
    uint64_t index = GREATER(LESSER(history.next, end), end - LESSER(end, HISTORY_FRAMES));
    for (; index < end; index++) {
        if (ring_read(records, index, history.record, bytes) != RING_OK)
            continue;
        if (history.record->state == STATE_CLOSED)
            keep(index, history.record);
        else if (history.record->state != STATE_HOLD)
            history.start = history.end;
    }
    history.next = end;
}

static uint64_t oldest(void)
{
    return GREATER(history.start, history.end - LESSER(history.end, HISTORY_FRAMES));
}

static double measure_rate(void)
{
    if (history.end - oldest() < 2)
        return 0;
    const struct entry *first = &history.entries[oldest() % HISTORY_FRAMES];
    const struct entry *last = &history.entries[(history.end - 1) % HISTORY_FRAMES];
    if (last->frame.number <= first->frame.number || last->pixel_ns <= first->pixel_ns)
        return 0;
    return (double)(last->frame.number - first->frame.number) * NS_PER_S /
           (double)(last->pixel_ns - first->pixel_ns);
}

bool history_update(struct store *store, const struct snapshot *snapshot, struct history_look *look)
{
    if (!store_enter(store, &(struct error){0}))
        return false;
    loop_status_untimed(store->loop, &look->loop);
    const struct ring *records = ring_hold(loop_records(store->loop));
    store_leave(store);
    pthread_mutex_lock(&lock);
    if (snapshot->revision > history.revision)
        follow(snapshot);
    look->index = ring_count(records);
    if ((look->loop.state != STATE_CLOSED && look->loop.state != STATE_HOLD) || store->player >= 0)
        start_afresh();
    else if (history.wanted && (int)ring_geometry(records).slopes == history.slopes && make_room())
        read_ring(records, look->index);
    look->start = history.start;
    look->end = history.end;
    look->rate_hz = measure_rate();
    pthread_mutex_unlock(&lock);
    ring_release(records);
    return true;
}

bool history_read(uint64_t place, struct history_frame *frame, float *values, int slopes,
                  int actuators)
{
    static float zeros[MAX_ACTUATORS];
    pthread_mutex_lock(&lock);
    bool there = place >= oldest() && place < history.end && slopes == history.slopes &&
                 actuators == history.actuators;
    if (there) {
        *frame = history.entries[place % HISTORY_FRAMES].frame;
        memcpy(values, values_at(place), (slopes + actuators) * sizeof(float));
    }
    pthread_mutex_unlock(&lock);
    if (there)
        probe_add(frame->probe, values + slopes + actuators, zeros, actuators);
    return there;
}

double history_power(uint64_t first, int count)
{
    pthread_mutex_lock(&lock);
    bool there = first >= history.start && first <= history.end && first + count <= history.end &&
                 history.end - first <= POWER_FRAMES;
    double sum = there ? 0 : NAN;
    for (int i = 0; there && i < count; i++)
        sum += history.powers[(first + i) % POWER_FRAMES];
    pthread_mutex_unlock(&lock);
    return sum / count;
}

bool history_copy(struct frames *frames, const struct setup *setup, const struct history_look *look,
                  int count, uint64_t fresh, struct error *error)
{
    int slopes = setup->geometry.slopes, actuators = setup->geometry.actuators;
    count = (int)LESSER((uint64_t)count, look->end - look->start);
    if (!frames_create(frames, slopes, actuators, config_number(setup->config, "control.delay"),
                       count, error))
        return false;
    float *values = malloc((slopes + 2 * (size_t)actuators) * sizeof(float));
    if (!values)
        return error_no_memory(error);
    float *probe = values + slopes + actuators;
    uint64_t wanted = LESSER((uint64_t)count + frames->depth - 1, look->end - look->start);
    for (uint64_t place = look->end - wanted; place < look->end; place++) {
        struct history_frame frame;
        if (!history_read(place, &frame, values, slopes, actuators))
            continue;
        frames->fresh +=
            frames_add(frames, frame.index, frame.number, values, probe) && place >= fresh;
    }
    free(values);
    return true;
}

bool history_check(const struct config *config, struct error *error)
{
    if (!config_text(config, "control.delay"))
        return error_input(error, "control.delay is not known; run `aortc calibrate latency`");
    return !config_text(config, "mirror.disturbance") ||
           error_input(error, "mirror.disturbance moves the mirror");
}
