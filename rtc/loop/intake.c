#include "rtc/loop/intake.h"

#include "base/os/memory.h"
#include "camera/loan.h"

#include <stdlib.h>

bool intake_init(struct intake *intake, const struct camera *camera, struct joined *joined,
                 int width, int height, struct error *error)
{
    const struct pixel_map *map = camera->map;
    intake->joined = joined;
    if (joined) {
        intake->mosaic = joined_mosaic(joined);
        return true;
    }
    mosaic_add(&intake->mosaic, map, map ? map->raw_width : width, map ? map->raw_height : height);
    if (map)
        intake->raw = memory_zeroed((size_t)map->raw_width * map->raw_height, PIXEL_MAX_BYTES);
    return !map || intake->raw || error_no_memory(error);
}

void intake_free(struct intake *intake)
{
    loan_hold(&intake->held, NULL);
    free(intake->raw);
}

void *intake_begin(struct intake *intake, struct engine *engine, struct pool *pool, int slot)
{
    /* A slot may stand idle for good, and must not keep a ring of the past mapped. */
    for (int other = 0; intake->way == INTAKE_BORROWED && other < ENGINE_SLOTS; other++)
        if (other != slot && pool->slots[other].borrowed && pool_is_free(pool, other)) {
            engine_announce(engine, other, PIXEL_U16, 0);
            pool->slots[other].borrowed = false;
        }
    intake->engine = engine;
    intake->slot = slot;
    intake->place = &pool->slots[slot];
    intake->place->borrowed = false;
    atomic_store_explicit(&intake->place->rows, 0, memory_order_relaxed);
    intake->way = INTAKE_EMPTY;
    intake->announced = 0;
    intake->published = false;
    engine_announce(engine, slot, PIXEL_U16, 0);
    return intake->raw ? intake->raw : engine_pixels(engine, slot);
}

static const struct delivery *deliveries_of(const struct intake *intake)
{
    return intake->joined ? joined_deliveries(intake->joined) : &intake->own;
}

static bool lend_to_engine(struct intake *intake, enum pixel_format format)
{
    const struct mosaic *mosaic = &intake->mosaic;
    struct engine_loan loans[MAX_CAMERAS];
    for (int i = 0; i < mosaic->count; i++) {
        const struct delivery *delivery = &deliveries_of(intake)[i];
        const struct mosaic_camera *camera = &mosaic->cameras[i];
        struct aortc_memory *memory = delivery->loan.memory;
        if (!memory || camera->map || delivery->format != format)
            return false;
        loans[i] = (struct engine_loan){memory->start,
                                        memory->bytes,
                                        &memory->holders,
                                        delivery->loan.pixels,
                                        {camera->x, 0, camera->width, camera->height}};
    }
    return engine_borrow(intake->engine, intake->slot, loans, mosaic->count, format);
}

static bool take_own_loan(struct intake *intake, enum pixel_format format)
{
    const struct mosaic_camera *camera = intake->mosaic.cameras;
    if (!loan_fits(&intake->loan, pixel_bytes(format) * camera->raw_width * camera->raw_height))
        return false;
    loan_hold(&intake->held, intake->loan.memory);
    intake->own = (struct delivery){intake->loan, format, 0};
    if (!intake->loan.memory)
        intake->own.loan.pixels = intake->raw;
    return true;
}

static bool choose_way(struct intake *intake, enum pixel_format format)
{
    struct pool_slot *place = intake->place;
    intake->format = format;
    intake->way = INTAKE_DIRECT;
    if (!intake->joined && !intake->loan.memory && !intake->raw)
        return true;
    if (!intake->joined && !take_own_loan(intake, format))
        return false;
    place->loan_count = intake->mosaic.count;
    for (int i = 0; i < place->loan_count; i++)
        place->loans[i] = deliveries_of(intake)[i].loan;
    place->borrowed = lend_to_engine(intake, format);
    intake->way = place->borrowed ? INTAKE_BORROWED : INTAKE_COPIED;
    mosaic_begin(&intake->mosaic, engine_pixels(intake->engine, intake->slot), format);
    return true;
}

static void announce(struct intake *intake, int rows)
{
    if (rows <= intake->announced)
        return;
    engine_announce(intake->engine, intake->slot, intake->format, rows);
    intake->announced = rows;
}

/* The output thread polls that line, so it is touched only after the engine has been told. */
static void publish_rows(struct intake *intake, int rows)
{
    if (!intake->published)
        intake->place->format = intake->format;
    intake->published = true;
    atomic_store_explicit(&intake->place->rows, rows, memory_order_release);
}

/* The last rows are held back until the frame is known to be untorn. */
static void note_image_rows(struct intake *intake, int rows)
{
    if (!intake->mosaic.scrambled && rows < intake->mosaic.height)
        publish_rows(intake, rows);
}

static bool copy_band(struct intake *intake)
{
    bool more = mosaic_copy_band(&intake->mosaic, deliveries_of(intake));
    int rows = mosaic_rows_copied(&intake->mosaic);
    announce(intake, rows);
    note_image_rows(intake, rows);
    return more;
}

bool intake_add_rows(struct intake *intake, enum pixel_format format, int rows)
{
    if (intake->way == INTAKE_EMPTY && !choose_way(intake, format))
        return false;
    intake->own.rows = rows;
    if (intake->way == INTAKE_DIRECT) {
        announce(intake, rows);
        note_image_rows(intake, rows);
    } else if (intake->way == INTAKE_BORROWED) {
        announce(intake, rows);
        if (rows < intake->mosaic.rows) /* one at most, so that the next rows are seen in time */
            copy_band(intake);
    } else {
        while (copy_band(intake))
            event_signal(intake->news);
        mosaic_prefetch(&intake->mosaic);
    }
    return true;
}

bool intake_complete(struct intake *intake)
{
    struct pool_slot *place = intake->place;
    while (intake->way == INTAKE_BORROWED && copy_band(intake))
        ;
    bool intact = intake->way == INTAKE_DIRECT || loans_intact(place->loans, place->loan_count);
    publish_rows(intake, intact ? intake->mosaic.height : POOL_TORN);
    return intact;
}
