/* A ring whose writer does as it pleases, read on a thread that blocks signals as ours do. */
#include "base/os/thread.h"
#include "base/telemetry/ring_foreign.h"
#include "tests/support/test.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE 65536 /* or several */
#define ENTRY_BYTES ((size_t)3 * PAGE)

static struct {
    char name[64];
    struct ring *writer;
    struct foreign_ring ring;
    bool read, counted;
    uint64_t count;
    char entry[ENTRY_BYTES];
} rig;

static int set_up(void **state)
{
    (void)state;
    struct error error;
    snprintf(rig.name, sizeof rig.name, "/aortc-test-foreign-%d", getpid());
    struct ring_spec spec = {rig.name, RING_NO_GROUP, ENTRY_BYTES, 2, {.width = 1}};
    assert_succeeds(rig.writer = ring_create(&spec, &error), error);
    memset(ring_begin(rig.writer), 7, ENTRY_BYTES);
    ring_commit(rig.writer);
    assert_succeeds(foreign_ring_open(&rig.ring, rig.name, &error), error);
    assert_succeeds(foreign_ring_map(&rig.ring, &error), error);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    foreign_ring_close(&rig.ring);
    ring_release(rig.writer); /* ring_close() would write to the file */
    return shm_unlink(rig.name);
}

static void look(void *argument)
{
    (void)argument;
    mapping_enter(&rig.ring.mapping);
    memcpy(rig.entry, foreign_ring_entry(&rig.ring, 0), ENTRY_BYTES);
    mapping_leave();
    rig.read = foreign_ring_intact(&rig.ring, 0);
    rig.counted = foreign_ring_count(&rig.ring, &rig.count);
}

static void look_on_a_thread(void)
{
    struct thread thread;
    struct error error;
    struct thread_wish wish = {.core = THREAD_ANY_CORE};
    assert_succeeds(thread_start(&thread, "reader", wish, look, NULL, &error), error);
    thread_join(&thread);
}

static void cut_to(off_t bytes)
{
    int file = shm_open(rig.name, O_RDWR, 0);
    assert_int_equal(ftruncate(file, bytes), 0);
    close(file);
}

/* In one test, since cmocka puts its own action for SIGBUS back around each. */
static void test_a_file_that_is_cut_short_is_neither_used_nor_a_crash(void **state)
{
    static const off_t lengths[] = {PAGE /* within the entry */, 0};
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
        set_up(state);
        look_on_a_thread();
        assert_true(rig.read && rig.counted);
        assert_int_equal(rig.count, 1);
        assert_int_equal(rig.entry[ENTRY_BYTES - 1], 7);
        cut_to(lengths[i]);
        look_on_a_thread();
        assert_false(rig.read || rig.counted);
        assert_int_equal(tear_down(state), 0);
    }
}

/* A GPU would go on reading the pages that were cut off, whatever is written since. */
static void test_a_file_that_has_grown_again_is_not_the_same(void **state)
{
    set_up(state);
    cut_to(PAGE);
    cut_to((off_t)rig.ring.mapping.bytes);
    look_on_a_thread();
    assert_false(rig.read || rig.counted);
    assert_int_equal(tear_down(state), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_file_that_is_cut_short_is_neither_used_nor_a_crash),
        cmocka_unit_test(test_a_file_that_has_grown_again_is_not_the_same),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
