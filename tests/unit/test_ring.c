#include "base/core/common.h"
#include "base/os/clock.h"
#include "base/os/memory.h"
#include "base/os/thread.h"
#include "base/telemetry/ring.h"
#include "tests/support/test.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define WORDS 1001 /* in an entry, which is then no whole number of cache lines */
#define CAPACITY 4

static char name[64];

struct ends {
    struct ring *writer, *reader;
    atomic_bool quit;
};

static struct ring *create(void)
{
    struct ring_spec spec = {.name = name,
                             .group = RING_NO_GROUP,
                             .entry_bytes = WORDS * sizeof(uint64_t),
                             .capacity = CAPACITY,
                             .geometry = {96, 64, 160, 97}};
    struct error error;
    struct ring *ring;
    assert_succeeds(ring = ring_create(&spec, &error), error);
    return ring;
}

static struct ring *open_reader(void)
{
    struct error error;
    struct ring *ring;
    assert_succeeds(ring = ring_open(name, &error), error);
    return ring;
}

static int set_up(void **state)
{
    static struct ends ends;
    ends = (struct ends){.writer = create()};
    ends.reader = open_reader();
    *state = &ends;
    return 0;
}

static int tear_down(void **state)
{
    struct ends *ends = *state;
    ring_close(ends->reader);
    ring_close(ends->writer);
    return 0;
}

/* Every word is the entry's index. Odd entries go past the cache, as pixels do. */
static void write_entry(struct ring *ring)
{
    uint64_t words[WORDS], index = ring_count(ring);
    for (int i = 0; i < WORDS; i++)
        words[i] = index;
    if (index % 2)
        memory_copy_past_cache(ring_begin(ring), words, sizeof words);
    else
        memcpy(ring_begin(ring), words, sizeof words);
    memory_end_copies();
    ring_commit(ring);
}

#define TORN (-1)

/* A ring_result, or TORN for an entry that was wrongly called intact. */
static int read_entry(const struct ring *ring, uint64_t index)
{
    uint64_t words[WORDS];
    enum ring_result result = ring_read(ring, index, words, sizeof words);
    for (int i = 0; result == RING_OK && i < WORDS; i++)
        if (words[i] != index)
            return TORN;
    return (int)result;
}

static void assert_unreadable(const char *why)
{
    struct error error;
    assert_null(ring_open(name, &error));
    assert_contains(error.text, name);
    assert_contains(error.text, why);
}

static void a_reader_learns_the_shape_and_copies_no_more_than_it_asks(void **state)
{
    struct ends *ends = *state;
    struct ring_geometry geometry = ring_geometry(ends->reader), expected = {96, 64, 160, 97};
    assert_memory_equal(&geometry, &expected, sizeof expected);
    assert_int_equal(ring_capacity(ends->reader), CAPACITY);
    assert_int_equal(ring_entry_bytes(ends->reader), WORDS * sizeof(uint64_t));
    write_entry(ends->writer);
    uint64_t words[WORDS + 1] = {7, 7, [WORDS] = 7};
    assert_int_equal(ring_read(ends->reader, 0, words, sizeof *words), RING_OK);
    assert_true(words[0] == 0 && words[1] == 7);
    assert_int_equal(ring_read(ends->reader, 0, words, sizeof words), RING_OK);
    assert_true(words[1] == 0 && words[WORDS] == 7);
}

static void a_slow_reader_is_told_of_the_gap(void **state)
{
    struct ends *ends = *state;
    for (int count = 0; count < 3 * CAPACITY; count++, write_entry(ends->writer)) {
        assert_int_equal(ring_count(ends->reader), count);
        assert_int_equal(read_entry(ends->reader, count), RING_NOT_YET);
        for (int index = 0; index < count; index++)
            assert_int_equal(read_entry(ends->reader, index),
                             index < count - CAPACITY ? RING_OVERWRITTEN : RING_OK);
    }
}

static void an_entry_is_gone_once_its_slot_is_begun(void **state)
{
    struct ends *ends = *state;
    for (int i = 0; i < CAPACITY; i++)
        write_entry(ends->writer);
    ring_begin(ends->writer);
    assert_int_equal(read_entry(ends->reader, 0), RING_OVERWRITTEN);
    assert_int_equal(read_entry(ends->reader, 1), RING_OK);
    assert_int_equal(read_entry(ends->reader, CAPACITY), RING_NOT_YET);
}

static void keep_writing(void *argument)
{
    struct ends *ends = argument;
    while (!ends->quit)
        write_entry(ends->writer);
}

/* The reader takes the oldest entries, which the writer is about to reach. It uses the writer's
 * mapping, so that ThreadSanitizer sees the same addresses. */
static void a_torn_entry_is_never_called_intact(void **state)
{
    struct ends *ends = *state;
    struct thread writer;
    struct error error;
    assert_succeeds(thread_start(&writer, "writer", (struct thread_wish){.core = THREAD_ANY_CORE},
                                 keep_writing, ends, &error),
                    error);
    int intact = 0, overwritten = 0, torn = 0;
    int64_t until_ns = clock_now_ns() + 60 * NS_PER_S;
    for (uint64_t turn = 0; (intact < 20000 || !overwritten) && clock_now_ns() < until_ns; turn++) {
        uint64_t count = ring_count(ends->writer);
        int result = read_entry(ends->writer, count - LESSER(count, CAPACITY - turn % 2));
        intact += result == RING_OK;
        overwritten += result == RING_OVERWRITTEN;
        torn += result == TORN;
    }
    ends->quit = true;
    thread_join(&writer);
    assert_int_equal(torn, 0);
    assert_true(intact > 0 && overwritten > 0);
}

static void a_closed_ring_can_be_read_to_its_end(void **state)
{
    struct ends *ends = *state;
    write_entry(ends->writer);
    ring_close(open_reader());
    assert_int_equal(read_entry(ends->reader, 1), RING_NOT_YET);
    ring_close(ends->writer);
    ends->writer = NULL;
    assert_int_equal(read_entry(ends->reader, 0), RING_OK);
    assert_int_equal(read_entry(ends->reader, 1), RING_CLOSED);
    assert_unreadable("No such file");
}

static void a_bad_header_is_refused(void **state)
{
    (void)state;
    static const struct {
        off_t offset;
        uint64_t value;
        const char *why;
    } damages[] = {
        {0, 0, "not a telemetry ring"},          /* magic */
        {8, 2, "version is 2"},                  /* version */
        {16, 1 << 20, "does not fit"},           /* bytes of an entry */
        {24, 0, "does not fit"},                 /* bytes of a slot */
        {24, 8127, "does not fit"},              /* the same, misaligned */
        {32, 0, "does not fit"},                 /* capacity */
        {32, CAPACITY + 1, "does not fit"},      /* the same */
        {32, UINT64_C(1) << 63, "does not fit"}, /* the same, overflowing */
    };
    int file = shm_open(name, O_RDWR, 0);
    for (size_t i = 0; i < COUNT_OF(damages); i++) {
        uint64_t good;
        assert_int_equal(pread(file, &good, sizeof good, damages[i].offset), sizeof good);
        assert_int_equal(pwrite(file, &damages[i].value, sizeof good, damages[i].offset),
                         sizeof good);
        assert_unreadable(damages[i].why);
        assert_int_equal(pwrite(file, &good, sizeof good, damages[i].offset), sizeof good);
        ring_close(open_reader());
    }
    assert_int_equal(ftruncate(file, 4096), 0);
    assert_unreadable("does not fit");
    assert_int_equal(ftruncate(file, 16), 0);
    assert_unreadable("not a telemetry ring");
    close(file);
}

static void a_stale_name_is_replaced_by_a_private_empty_ring(void **state)
{
    struct ends *ends = *state;
    write_entry(ends->writer);
    struct ring *successor = create(), *reader = open_reader();
    assert_int_equal(ring_count(reader), 0);
    assert_int_equal(ring_count(ends->reader), 1);
    int file = shm_open(name, O_RDONLY, 0);
    struct stat about;
    assert_int_equal(fstat(file, &about), 0);
    assert_int_equal(about.st_mode & 0077, 0);
    close(file);
    ring_close(reader);
    ring_close(successor);
}

#define ring_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    snprintf(name, sizeof name, "/aortc-test-ring-%d", getpid());
    const struct CMUnitTest tests[] = {
        ring_test(a_reader_learns_the_shape_and_copies_no_more_than_it_asks),
        ring_test(a_slow_reader_is_told_of_the_gap),
        ring_test(an_entry_is_gone_once_its_slot_is_begun),
        ring_test(a_torn_entry_is_never_called_intact),
        ring_test(a_closed_ring_can_be_read_to_its_end),
        ring_test(a_bad_header_is_refused),
        ring_test(a_stale_name_is_replaced_by_a_private_empty_ring),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
