#include "sim/scene.h"

#include "base/core/random.h"

#include <math.h>

/* Of the waves: resolved by the pixels, and several to a box. */
#define SHORTEST_PX 4.0
#define LONGEST_PX 9.0

void scene_draw(struct scene *scene, int side, uint64_t seed)
{
    struct random random = {seed};
    scene->side = side;
    for (int w = 0; w < SCENE_WAVES; w++) {
        struct scene_wave *wave = &scene->waves[w];
        double direction = M_PI * (w + random_uniform(&random, 0, 1)) / SCENE_WAVES;
        double per_px = 2 * M_PI / random_uniform(&random, SHORTEST_PX, LONGEST_PX);
        wave->x_per_px = per_px * cos(direction);
        wave->y_per_px = per_px * sin(direction);
        wave->phase = random_uniform(&random, 0, 2 * M_PI);
        for (int i = 0; i < side; i++) {
            wave->along[i] = cexpf(I * wave->x_per_px * i);
            wave->down[i] = cexpf(I * wave->y_per_px * i);
        }
    }
}

void scene_show(const struct scene *scene, double x, double y, float photons, float *box, int width)
{
    int side = scene->side;
    float mean = photons / (side * side), size = mean * scene->contrast * sqrtf(2.0F / SCENE_WAVES);
    float complex corners[SCENE_WAVES];
    for (int w = 0; w < SCENE_WAVES; w++) {
        const struct scene_wave *wave = &scene->waves[w];
        corners[w] = size * cexpf(I * (wave->phase - wave->x_per_px * x - wave->y_per_px * y));
    }
    for (int row = 0; row < side; row++, box += width) {
        float ripples[SCENE_MOST_PIXELS] = {0};
        for (int w = 0; w < SCENE_WAVES; w++) {
            const float complex start = corners[w] * scene->waves[w].down[row];
            const float complex *along = scene->waves[w].along;
            for (int i = 0; i < side; i++)
                ripples[i] += crealf(start) * crealf(along[i]) - cimagf(start) * cimagf(along[i]);
        }
        for (int i = 0; i < side; i++)
            box[i] = fmaxf(mean + ripples[i], 0);
    }
}
