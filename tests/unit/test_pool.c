#include "base/core/random.h"
#include "base/os/clock.h"
#include "base/os/event.h"
#include "rtc/loop/pool.h"
#include "tests/support/test.h"

#include <sched.h>

#define FRAMES 100000

static int offer(struct pool *pool)
{
    int slot = pool_free_slot(pool);
    pool_offer(pool, slot);
    return slot;
}

/* Returns whether it overtook another. */
static bool end_whole(struct pool *pool, int slot, uint64_t number)
{
    return pool_end(pool, slot, &(struct pool_frame){.number = number});
}

static void a_slot_can_be_claimed_before_its_frame_comes(void **state)
{
    (void)state;
    struct pool pool;
    pool_init(&pool);
    assert_int_equal(pool_claim(&pool), POOL_NO_SLOT);
    int slot = offer(&pool);
    assert_int_equal(pool_claim(&pool), slot);
    assert_int_equal(pool_fate(&pool, slot), POOL_FILLING);
    assert_false(end_whole(&pool, slot, 1));
    assert_int_equal(pool_fate(&pool, slot), POOL_WHOLE);
    assert_int_equal(pool_claim(&pool), POOL_NO_SLOT);
}

static void the_newest_whole_frame_wins(void **state)
{
    (void)state;
    struct pool pool;
    pool_init(&pool);
    for (int number = 1; number <= 5; number++)
        assert_int_equal(end_whole(&pool, offer(&pool), number), number > 1);
    assert_false(pool_end(&pool, offer(&pool), NULL));
    int filling = offer(&pool);
    assert_int_equal(pool.slots[pool_claim(&pool)].frame.number, 5);
    assert_int_equal(pool_claim(&pool), filling);
}

struct race {
    struct pool pool;
    atomic_bool in_use[ENGINE_SLOTS]; /* by the output thread */
    uint64_t pixels[ENGINE_SLOTS];    /* plain, so that ThreadSanitizer checks the handover */
    _Atomic uint64_t newest;          /* whole frame */
    atomic_bool ended;
    uint64_t skipped, broken, held_twice; /* as the ingest thread saw */
    uint64_t used, last_used, wrong;      /* as the output thread saw */
};

static void dawdle(struct random *random)
{
    if (random_below(random, 256) == 0)
        clock_sleep_until(clock_now_ns() + NS_PER_US);
    for (int turns = random_below(random, 16); turns > 0; turns--)
        event_spin();
}

static void play_ingest(void *argument)
{
    struct race *race = argument;
    struct random random = {1};
    for (uint64_t number = 1; number <= FRAMES; number++) {
        int slot = pool_free_slot(&race->pool);
        race->held_twice += atomic_load_explicit(&race->in_use[slot], memory_order_relaxed);
        pool_offer(&race->pool, slot);
        race->pixels[slot] = number;
        dawdle(&random);
        if (number < FRAMES && random_below(&random, 8) == 0) {
            race->broken++;
            race->skipped += pool_end(&race->pool, slot, NULL);
        } else {
            race->skipped += end_whole(&race->pool, slot, number);
            atomic_store_explicit(&race->newest, number, memory_order_release);
        }
    }
    race->ended = true;
}

/* A frame is wrong if a newer one was whole before the claim, or if it changes while held. */
static bool use_a_frame(struct race *race, struct random *random)
{
    uint64_t newest = race->newest;
    int slot = pool_claim(&race->pool);
    if (slot == POOL_NO_SLOT)
        return false;
    atomic_store_explicit(&race->in_use[slot], true, memory_order_relaxed);
    while (pool_fate(&race->pool, slot) == POOL_FILLING)
        sched_yield();
    if (pool_fate(&race->pool, slot) == POOL_WHOLE) {
        uint64_t number = race->pool.slots[slot].frame.number;
        dawdle(random);
        race->wrong += number < newest || number <= race->last_used || race->pixels[slot] != number;
        race->last_used = number;
        race->used++;
    }
    atomic_store_explicit(&race->in_use[slot], false, memory_order_relaxed);
    return true;
}

static void two_threads_never_share_a_slot_and_account_for_every_frame(void **state)
{
    (void)state;
    struct race race = {0};
    pool_init(&race.pool);
    struct thread ingest;
    struct error error;
    assert_succeeds(thread_start(&ingest, "ingest", (struct thread_wish){.core = THREAD_ANY_CORE},
                                 play_ingest, &race, &error),
                    error);
    struct random random = {2};
    for (bool ended; ended = race.ended, use_a_frame(&race, &random) || !ended;)
        dawdle(&random);
    thread_join(&ingest);
    assert_int_equal(race.held_twice, 0);
    assert_int_equal(race.wrong, 0);
    assert_int_equal(race.last_used, FRAMES);
    assert_int_equal(race.used + race.skipped + race.broken, FRAMES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slot_can_be_claimed_before_its_frame_comes),
        cmocka_unit_test(the_newest_whole_frame_wins),
        cmocka_unit_test(two_threads_never_share_a_slot_and_account_for_every_frame),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
