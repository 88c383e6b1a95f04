#include "tests/support/lender.h"

#include <sys/mman.h>

#define POISON 0x7f /* bright in every format */
#define ROOMS 2     /* a frame is written only once the one before has been answered */

static int is_intact(const struct aortc_memory *memory, uint64_t ticket)
{
    (void)ticket;
    struct lender *lender = ((const struct lent_memory *)memory)->lender;
    if (pthread_equal(pthread_self(), lender->reader))
        return !lender->torn_for_reader;
    lender->asked_by_others++;
    return !lender->torn_for_others;
}

static enum aortc_read_result lend(void *device, struct aortc_frame *frame, struct aortc_loan *loan,
                                   int64_t timeout_ns)
{
    struct lender *lender = device;
    lender->reader = pthread_self();
    uint32_t seen = event_read(&lender->news);
    int rows = lender->due;
    if (rows == 0) {
        event_wait(&lender->news, seen, clock_now_ns() + timeout_ns / 10);
        return AORTC_READ_TIMEOUT;
    }
    *loan = (struct aortc_loan){&lender->current->memory, lender->pixels, lender->number};
    frame->format = (enum aortc_pixel_format)lender->format;
    frame->number = lender->number;
    bool whole = rows == lender->map.raw_height;
    if (!whole)
        frame->rows_ready(frame, rows);
    lender->due = 0;
    lender->reported = rows;
    return whole ? AORTC_READ_FRAME : AORTC_READ_TIMEOUT;
}

static size_t room_bytes(const struct lender *lender)
{
    return ROUND_UP((size_t)lender->map.raw_width * lender->map.raw_height * PIXEL_MAX_BYTES, 64);
}

void lender_open(struct lender *lender, struct box place, struct readout_map map, int frames,
                 size_t offset)
{
    static const struct aortc_camera_driver driver = {.name = "lender", .lend = lend};
    *lender =
        (struct lender){place, map, {&driver, lender, NULL}, offset, .current = lender->memories};
    struct error error;
    if (map.indices.values)
        assert_succeeds(lender->camera.map =
                            pixel_map_create(&map.indices, map.raw_width, map.raw_height, &error),
                        error);
    for (size_t i = 0; i < COUNT_OF(lender->memories); i++) {
        size_t bytes = offset + ROOMS * room_bytes(lender);
        void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        require(start != MAP_FAILED, "cannot map %zu bytes", bytes);
        lender->memories[i] = (struct lent_memory){{start, bytes, frames, is_intact, 0}, lender};
    }
}

void lender_close(struct lender *lender)
{
    for (size_t i = 0; i < COUNT_OF(lender->memories); i++) {
        const struct aortc_memory *memory = &lender->memories[i].memory;
        assert_int_equal(memory->holders, 0);
        munmap((void *)memory->start, memory->bytes);
    }
    pixel_map_destroy(lender->camera.map);
    array_free(&lender->map.indices);
}

void lender_begin(struct lender *lender, enum pixel_format format)
{
    lender->format = format;
    lender->reported = 0;
    lender->pixels = (char *)lender->current->memory.start + lender->offset +
                     ++lender->number % ROOMS * room_bytes(lender);
    memset(lender->pixels, POISON, room_bytes(lender));
}

void lender_deliver(struct lender *lender, const struct scene_frame *frame, int rows)
{
    struct box place = lender->place;
    size_t bytes = pixel_bytes(frame->format);
    const float *indices = lender->map.indices.values;
    for (int i = 0; i < place.width * place.height; i++) {
        int index = indices ? (int)indices[i] : i, row = index / lender->map.raw_width;
        if (row >= lender->reported && row < rows)
            memcpy(lender->pixels + index * bytes,
                   (const char *)frame->pixels + i / place.width * frame->row_bytes +
                       (place.x + i % place.width) * bytes,
                   bytes);
    }
    lender->due = rows;
    event_signal(&lender->news);
    loop_rig_await(lender->reported == rows);
}
