#include "bench/sky.h"

#include "ao/linalg/floats.h"
#include "base/core/common.h"
#include "base/core/random.h"
#include "base/layout/box_table.h"
#include "base/os/memory.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define COUPLING 0.2
#define REACH 4              /* actuators along each axis that a box sees */
#define PIXELS_FOR_STEP 0.15 /* of a spot, for a command of 1 across its box */
#define SPOT_PX 0.7          /* rms */
#define MOST_PX 1.5
#define PLACES 49  /* of a spot along each axis; the rounding is the sensor's noise */
#define SCREEN 256 /* pitches, after which it wraps */
#define WAVES 200
#define WIND_X 0.048 /* pitches in a frame */
#define WIND_Y 0.021
#define LINE_CYCLES 0.047
#define DRIFT_FRAMES 20000 /* there and back */
#define COMMANDS 8

struct sky {
    int side, box_side, across, stride; /* the grid has a margin of one actuator */
    int box_count, actuators;
    struct box *boxes;
    int *cells; /* of each actuator, in the grid */
    float *residual, *screen;
    uint16_t *spots; /* (PLACES, PLACES, box_side, box_side) */
    float means_x[REACH], differences_x[REACH], means_y[REACH], differences_y[REACH], gain;
    uint64_t last_frame, age, taken;
    struct random random;
    float *commands; /* (COMMANDS, actuators) */
    _Atomic uint64_t answered[COMMANDS];
};

/* What a box has of each bump, as its mean and as the difference between its edges. */
static void weigh(double shift, float means[REACH], float differences[REACH])
{
    for (int i = 0; i < REACH; i++) {
        double x = i - 1 + shift, low = pow(COUPLING, x * x), high = pow(COUPLING, pow(1 - x, 2));
        means[i] = (float)((low + 4 * pow(COUPLING, pow(0.5 - x, 2)) + high) / 6);
        differences[i] = (float)(PIXELS_FOR_STEP * (high - low));
    }
}

static int first_cell(const struct sky *sky, struct box box)
{
    return box.y / sky->box_side * sky->stride + box.x / sky->box_side;
}

static int compare_cells(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

static int compare_inner_first(const void *left, const void *right, void *stride)
{
    int n = *(int *)stride, squares[2];
    for (int i = 0; i < 2; i++) {
        int cell = *(const int *)(i ? right : left), x = 2 * (cell % n) - n + 1,
            y = 2 * (cell / n) - n + 1;
        squares[i] = x * x + y * y;
    }
    return squares[0] != squares[1] ? squares[0] - squares[1] : compare_cells(left, right);
}

static void place_actuators(struct sky *sky)
{
    int count = 0;
    for (int y = 1; y <= sky->across + 1; y++)
        for (int x = 1; x <= sky->across + 1; x++)
            sky->cells[count++] = y * sky->stride + x;
    qsort_r(sky->cells, count, sizeof(int), compare_inner_first, &sky->stride);
    qsort(sky->cells, sky->actuators, sizeof(int), compare_cells);
}

/* Waves of von Karman's spectrum, evenly spread over the logarithm of their frequency. */
static void make_screen(float *screen)
{
    struct random random = {1};
    for (int wave = 0; wave < WAVES; wave++) {
        double cycles = pow(SCREEN / 2.0, random_uniform(&random, 0, 1)), f = cycles / SCREEN;
        double angle = random_uniform(&random, 0, 2 * M_PI),
               phase = random_uniform(&random, 0, 2 * M_PI);
        double kx = 2 * M_PI * round(cycles * cos(angle)) / SCREEN,
               ky = 2 * M_PI * round(cycles * sin(angle)) / SCREEN;
        double size = 0.03 * f * pow(f * f + 1e-4, -11.0 / 12);
        for (int y = 0; y < SCREEN; y++)
            for (int x = 0; x < SCREEN; x++)
                screen[y * SCREEN + x] += (float)size * cosf((float)(kx * x + ky * y + phase));
    }
}

static void make_spots(uint16_t *spots, int side)
{
    for (int place = 0; place < PLACES * PLACES; place++)
        for (int pixel = 0; pixel < side * side; pixel++) {
            div_t at = div(pixel, side), spot = div(place, PLACES);
            double x = at.rem - (side - 1) / 2.0 - MOST_PX * (2.0 * spot.rem / (PLACES - 1) - 1);
            double y = at.quot - (side - 1) / 2.0 - MOST_PX * (2.0 * spot.quot / (PLACES - 1) - 1);
            *spots++ = (uint16_t)lround(2000 * exp(-(x * x + y * y) / (2 * SPOT_PX * SPOT_PX)));
        }
}

struct sky *sky_create(const struct size *size, struct error *error)
{
    int across = size->side / size->box_side, stride = across + 3;
    struct sky *sky = memory_zeroed(1, sizeof *sky);
    if (sky)
        *sky = (struct sky){size->side,
                            size->box_side,
                            across,
                            stride,
                            .actuators = size->actuators,
                            .boxes = memory_zeroed((size_t)across * across, sizeof(struct box)),
                            .cells = memory_zeroed((size_t)stride * stride, sizeof(int)),
                            .residual = memory_zeroed((size_t)stride * stride, sizeof(float)),
                            .screen = memory_zeroed((size_t)SCREEN * SCREEN, sizeof(float)),
                            .spots = memory_zeroed((size_t)PLACES * PLACES * size->box_side,
                                                   size->box_side * sizeof(uint16_t)),
                            .commands =
                                memory_zeroed((size_t)COMMANDS * size->actuators, sizeof(float))};
    bool made = (sky && sky->boxes && sky->cells && sky->residual && sky->screen && sky->spots &&
                 sky->commands) ||
                error_no_memory(error);
    if (made)
        sky->box_count =
            pupil_lay_out(sky->boxes, sky->side, sky->side, sky->box_side, size->slopes / 2);
    if (!made ||
        !((sky->actuators > sky->box_count && sky->actuators <= (across + 1) * (across + 1) &&
           sky->box_side >= 6) ||
          error_input(
              error,
              "the size %s lacks an actuator at each corner of its boxes, or 6 pixels across one",
              size->name))) {
        sky_destroy(sky);
        return NULL;
    }
    place_actuators(sky);
    make_screen(sky->screen);
    make_spots(sky->spots, sky->box_side);
    return sky;
}

void sky_destroy(struct sky *sky)
{
    if (!sky)
        return;
    void *parts[] = {sky->boxes,    sky->cells, sky->residual, sky->screen, sky->spots,
                     sky->commands, sky};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        free(parts[i]);
}

bool sky_describe(const struct sky *sky, struct array *boxes, struct array *map,
                  struct array *interaction, struct error *error)
{
    size_t count = sky->box_count, actuators = sky->actuators;
    if (!box_table(boxes, sky->boxes, count, error) ||
        !floats_zeros(map, sky->stride, sky->stride, error) ||
        !floats_zeros(interaction, 2 * count, actuators, error))
        return false;
    for (size_t i = 0; i < actuators; i++)
        map->values[sky->cells[i]] = 1;
    float means[REACH], differences[REACH];
    weigh(0, means, differences);
    for (size_t i = 0; i < count; i++) {
        struct box box = sky->boxes[i];
        for (int y = 0; y < REACH; y++)
            for (int x = 0; x < REACH; x++) {
                int cell = first_cell(sky, box) + y * sky->stride + x;
                const int *found =
                    bsearch(&cell, sky->cells, actuators, sizeof cell, compare_cells);
                if (!found)
                    continue;
                float *column = interaction->values + (found - sky->cells);
                column[i * actuators] = differences[x] * means[y];
                column[(count + i) * actuators] = means[x] * differences[y];
            }
    }
    return true;
}

/* The mirror has the last command that is at least the delay old. */
static const float *command_seen(const struct sky *sky, uint64_t frame)
{
    int newest = 0;
    uint64_t best = 0;
    for (int i = 0; i < COMMANDS; i++) {
        uint64_t answered = sky->answered[i];
        if (answered + SKY_DELAY <= frame && answered > best) {
            best = answered;
            newest = i;
        }
    }
    return sky->commands + (size_t)newest * sky->actuators;
}

/* The air has only shapes that the mirror can make. Time stands still between takes. */
static void begin_frame(struct sky *sky, uint64_t frame)
{
    sky->age += frame - sky->last_frame < DRIFT_FRAMES ? frame - sky->last_frame : 1;
    sky->last_frame = frame;
    double age = (double)sky->age, drift = (1 - cos(2 * M_PI * age / DRIFT_FRAMES)) / 2;
    weigh(0.2 * drift, sky->means_x, sky->differences_x);
    weigh(-0.1 * drift, sky->means_y, sky->differences_y);
    sky->gain = (float)(1 - 0.4 * drift);
    double whole_x, whole_y;
    float x = (float)modf(WIND_X * age, &whole_x), y = (float)modf(WIND_Y * age, &whole_y);
    float tilt = (float)(4 * sin(2 * M_PI * LINE_CYCLES * age) / sky->across);
    const float *command = command_seen(sky, frame);
    for (int i = 0, row = 0; i < sky->actuators; i++) {
        while (sky->cells[i] >= (row + 1) * sky->stride)
            row++;
        unsigned column = sky->cells[i] - row * sky->stride, left = column + (unsigned)whole_x;
        const float *upper = sky->screen + (size_t)(row + (unsigned)whole_y) % SCREEN * SCREEN;
        const float *lower = sky->screen + (size_t)(row + (unsigned)whole_y + 1) % SCREEN * SCREEN;
        sky->residual[sky->cells[i]] =
            command[i] + tilt * ((float)column - (float)sky->stride / 2) +
            (1 - y) * ((1 - x) * upper[left % SCREEN] + x * upper[(left + 1) % SCREEN]) +
            y * ((1 - x) * lower[left % SCREEN] + x * lower[(left + 1) % SCREEN]);
    }
}

/* Rounds at random, or the sensor would lose its gain for small slopes. */
static size_t place_of(float slope, uint16_t chance)
{
    float place = (slope / (float)MOST_PX + 1) * (PLACES - 1) / 2 + 0x1p-16F * (float)chance;
    return (size_t)(place > 0 ? LESSER(place, PLACES - 1) : 0);
}

static void draw_box(struct sky *sky, struct box box, uint16_t *pixels)
{
    const float *residual = sky->residual + first_cell(sky, box);
    float slope_x = 0, slope_y = 0;
    for (int y = 0; y < REACH; y++, residual += sky->stride) {
        float mean = 0, difference = 0;
        for (int x = 0; x < REACH; x++) {
            mean += sky->means_x[x] * residual[x];
            difference += sky->differences_x[x] * residual[x];
        }
        slope_x += sky->means_y[y] * difference;
        slope_y += sky->differences_y[y] * mean;
    }
    size_t side = sky->box_side;
    uint64_t bits = random_bits(&sky->random);
    size_t place = place_of(sky->gain * slope_y, (uint16_t)bits) * PLACES +
                   place_of(sky->gain * slope_x, (uint16_t)(bits >> 16));
    for (size_t y = 0; y < side; y++)
        memcpy(pixels + (box.y + y) * sky->side + box.x, sky->spots + (place * side + y) * side,
               side * sizeof *pixels);
}

void sky_draw(struct sky *sky, uint64_t frame, uint16_t *pixels)
{
    begin_frame(sky, frame);
    for (int i = 0; i < sky->box_count; i++)
        draw_box(sky, sky->boxes[i], pixels);
}

void sky_take_command(struct sky *sky, uint64_t frame, const float *command)
{
    size_t slot = ++sky->taken % COMMANDS; /* the first frames are reading slot 0 */
    memcpy(sky->commands + slot * sky->actuators, command, sky->actuators * sizeof *command);
    sky->answered[slot] = frame;
}
