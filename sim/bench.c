#include "sim/bench.h"

#include "base/core/common.h"
#include "base/core/random.h"
#include "base/os/clock.h"
#include "base/os/event.h"
#include "base/os/memory.h"
#include "base/os/pace.h"
#include "sim/sim.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define AVERAGED_FRAMES 100
#define PATIENCE_NS (100 * NS_PER_MS) /* for a command, beyond the frame's own time */
#define LOCKSTEP_PATIENCE_NS (1500 * NS_PER_MS)

struct bench_mirror {
    struct relay *relay;
    struct surface *surface;
    int actuators;
    float *shown; /* the command that the last frame saw first */
};

struct bench_view {
    struct star star;
    float *path_nm; /* NULL for a natural star on the axis */
};

struct bench {
    int owners;
    _Atomic double settings[SIM_BENCH_KEYS]; /* a control thread changes the live ones */
    struct pupil pupil;
    struct pace pace;
    int64_t triggered_ns;
    struct atmosphere *atmosphere;
    struct weather weather;
    float *path_nm;   /* towards the axis */
    float *optics_nm; /* what all directions share: the mirrors and the vibration */

    int camera_count;
    struct bench_view views[MAX_CAMERAS];
    _Atomic uint64_t frame;                /* the last one made */
    _Atomic uint64_t exposed[MAX_CAMERAS]; /* the last one that each camera has taken */
    struct event progress;                 /* of those */
    _Atomic int mirror_count;
    struct bench_mirror mirrors[MAX_MIRRORS];

    struct science *science;
    struct quality history[AVERAGED_FRAMES];
    _Atomic double strehl, residual_nm; /* its means, for a control thread */
};

static struct bench *open_bench;
static double plan[SIM_KEYS];
static bool planned;

const double *bench_plan(void)
{
    return planned ? plan : NULL;
}

void bench_announce(const struct aortc_value *values)
{
    for (int key = 0; !planned && key < SIM_KEYS; key++)
        plan[key] = values[key].number;
    planned = true;
}

void sim_forget(void)
{
    planned = false;
    open_bench = NULL;
}

static size_t count_nodes(const struct bench *bench)
{
    return (size_t)pupil_nodes(&bench->pupil) * pupil_nodes(&bench->pupil);
}

/* With a fractional delay the old shape lasts for that part of the exposure. */
static void add_mirror(struct bench *bench, struct bench_mirror *mirror, uint64_t frame)
{
    const float *command = relay_command(mirror->relay, frame);
    float late = fmod(bench->settings[SIM_DELAY], 1);
    for (int i = 0; i < mirror->actuators; i++)
        mirror->shown[i] = late * mirror->shown[i] + (1 - late) * command[i];
    const double *now = bench->weather.now;
    struct placement placement = {now[SIM_SHIFT_X], now[SIM_SHIFT_Y],
                                  now[SIM_ROTATION] * RADIANS_PER_DEGREE, now[SIM_MAGNIFICATION]};
    surface_add(mirror->surface, placement, mirror->shown, bench->optics_nm);
    memcpy(mirror->shown, command, mirror->actuators * sizeof(float));
}

static void average(struct bench *bench, uint64_t frame)
{
    bench->history[frame % AVERAGED_FRAMES] = pupil_quality(&bench->pupil, bench->path_nm);
    size_t count = LESSER(frame + 1, AVERAGED_FRAMES);
    struct quality sum = {0};
    for (size_t i = 0; i < count; i++) {
        sum.strehl += bench->history[i].strehl;
        sum.residual_nm += bench->history[i].residual_nm;
    }
    bench->strehl = sum.strehl / count;
    bench->residual_nm = sum.residual_nm / count;
}

static void look_at(struct bench *bench, struct star star, float *path_nm)
{
    memcpy(path_nm, bench->optics_nm, count_nodes(bench) * sizeof(float));
    weather_add_air(&bench->weather, bench->atmosphere, &bench->pupil, star, path_nm);
}

static void propagate(struct bench *bench, uint64_t frame)
{
    memset(bench->optics_nm, 0, count_nodes(bench) * sizeof(float));
    weather_add_vibration(&bench->weather, &bench->pupil, bench->optics_nm);
    for (int i = 0; i < bench->mirror_count; i++)
        add_mirror(bench, &bench->mirrors[i], frame);
    look_at(bench, (struct star){0}, bench->path_nm);
    for (int i = 0; i < bench->camera_count; i++)
        if (bench->views[i].path_nm)
            look_at(bench, bench->views[i].star, bench->views[i].path_nm);
    average(bench, frame);
    science_note(bench->science, frame, bench->path_nm);
}

static bool build(struct bench *bench)
{
    for (int key = 0; key < SIM_BENCH_KEYS; key++)
        bench->settings[key] = plan[key];
    bench->pupil = (struct pupil){plan[SIM_LENSLETS], plan[SIM_DIAMETER], plan[SIM_OBSCURATION]};
    size_t nodes = pupil_nodes(&bench->pupil);
    bench->pace = pace_at(plan[SIM_FRAME_RATE]);
    weather_begin(&bench->weather, plan);
    bench->optics_nm = memory_zeroed(nodes * nodes, sizeof(float));
    bench->path_nm = memory_zeroed(nodes * nodes, sizeof(float));
    bench->science = science_create(&bench->pupil);
    bench->atmosphere = atmosphere_create(&(struct atmosphere_spec){
        .nodes = nodes,
        .spacing_m = pupil_spacing_m(&bench->pupil),
        .r0_m = plan[SIM_R0],
        .outer_scale_m = plan[SIM_OUTER_SCALE],
        .seed = random_bits(&(struct random){plan[SIM_SEED]}),
    });
    if (!bench->path_nm || !bench->optics_nm || !bench->science || !bench->atmosphere)
        return false;
    propagate(bench, 0); /* so that there are readings before the first frame */
    return true;
}

struct bench *bench_share(void)
{
    if (open_bench)
        open_bench->owners++;
    return open_bench;
}

static bool add_view(struct bench *bench, struct star star)
{
    struct bench_view *view = &bench->views[bench->camera_count];
    if (star.x_arcsec == 0 && star.y_arcsec == 0 && star.height_m == 0)
        return true;
    *view = (struct bench_view){star, memory_zeroed(count_nodes(bench), sizeof(float))};
    return view->path_nm;
}

struct bench *bench_add_camera(struct star star, int *place)
{
    bool first = !open_bench;
    if (first)
        open_bench = memory_zeroed(1, sizeof *open_bench);
    struct bench *bench = bench_share();
    if (!bench || (first && !build(bench)) || bench->camera_count == MAX_CAMERAS ||
        !add_view(bench, star)) {
        bench_release(bench);
        return NULL;
    }
    *place = bench->camera_count++;
    return bench;
}

static void free_mirror(struct bench_mirror *mirror)
{
    relay_destroy(mirror->relay);
    surface_destroy(mirror->surface);
    free(mirror->shown);
}

struct relay *bench_add_mirror(struct bench *bench, int pitches, double stroke_nm)
{
    int actuators = surface_actuators(pitches);
    struct bench_mirror mirror = {
        relay_create(actuators, (int)bench->settings[SIM_DELAY]),
        surface_create(&bench->pupil, pitches, stroke_nm ? stroke_nm : bench->settings[SIM_STROKE]),
        actuators, memory_zeroed(actuators, sizeof(float))};
    if (!mirror.relay || !mirror.surface || !mirror.shown || bench->mirror_count == MAX_MIRRORS) {
        free_mirror(&mirror);
        return NULL;
    }
    bench->mirrors[bench->mirror_count] = mirror;
    bench->mirror_count++;
    return mirror.relay;
}

void bench_release(struct bench *bench)
{
    if (!bench || --bench->owners > 0)
        return;
    if (open_bench == bench)
        sim_forget();
    for (int i = 0; i < bench->mirror_count; i++)
        free_mirror(&bench->mirrors[i]);
    atmosphere_destroy(bench->atmosphere);
    science_destroy(bench->science);
    for (int i = 0; i < bench->camera_count; i++)
        free(bench->views[i].path_nm);
    free(bench->path_nm);
    free(bench->optics_nm);
    free(bench);
}

const struct pupil *bench_pupil(const struct bench *bench)
{
    return &bench->pupil;
}

static bool await_count(struct bench *bench, const _Atomic uint64_t *count, uint64_t least,
                        int64_t deadline_ns, bool spin)
{
    for (uint32_t seen; seen = event_read(&bench->progress), *count < least;) {
        if (clock_now_ns() >= deadline_ns)
            return false;
        if (spin)
            event_spin();
        else
            event_wait(&bench->progress, seen, deadline_ns);
    }
    return true;
}

/* It waits for the answer to the last frame, not just the older one that it is about to show.
 * Otherwise a host that stalls would skip a frame, and the result would depend on the load. */
static bool await_trigger(struct bench *bench, int64_t deadline_ns, bool spin)
{
    bool lockstep = bench->settings[SIM_LOCKSTEP] != 0, answered = false;
    int64_t give_up_ns = bench->triggered_ns + bench->pace.period_ns +
                         (lockstep ? LOCKSTEP_PATIENCE_NS : PATIENCE_NS);
    for (int place = 1; place < bench->camera_count; place++)
        if (!await_count(bench, &bench->exposed[place], bench->frame, deadline_ns, spin))
            return false;
    for (int i = 0; i < bench->mirror_count; i++) {
        struct relay *relay = bench->mirrors[i].relay;
        if (!relay_await(relay, bench->frame, give_up_ns, deadline_ns, spin))
            return false;
        answered |= relay_answered(relay, bench->frame);
    }
    if (lockstep && answered)
        bench->pace.due_ns = clock_now_ns();
    return pace_wait(&bench->pace, deadline_ns, spin);
}

static bool trigger(struct bench *bench, int64_t deadline_ns, bool spin)
{
    if (!await_trigger(bench, deadline_ns, spin))
        return false;
    bench->triggered_ns = clock_now_ns();
    pace_advance(&bench->pace, bench->triggered_ns);
    weather_pass_frame(&bench->weather, bench->settings);
    propagate(bench, bench->frame + 1);
    bench->frame++;
    event_signal(&bench->progress);
    return true;
}

bool bench_begin_exposure(struct bench *bench, int place, int64_t deadline_ns, bool spin,
                          struct exposure *exposure)
{
    uint64_t next = bench->exposed[place] + 1;
    if (!(place == 0 ? trigger(bench, deadline_ns, spin)
                     : await_count(bench, &bench->frame, next, deadline_ns, spin)))
        return false;
    const float *own_nm = bench->views[place].path_nm;
    *exposure = (struct exposure){next, own_nm ? own_nm : bench->path_nm, bench->weather.light,
                                  bench->weather.now[SIM_TURBULENCE] != 0};
    return true;
}

void bench_end_exposure(struct bench *bench, int place)
{
    bench->exposed[place]++;
    event_signal(&bench->progress);
}

void bench_set(struct bench *bench, enum sim_key key, double value)
{
    bench->settings[key] = value;
}

struct quality bench_quality(const struct bench *bench)
{
    return (struct quality){bench->strehl, bench->residual_nm};
}

const struct science *bench_science(const struct bench *bench)
{
    return bench->science;
}
