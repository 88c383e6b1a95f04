/* Whose datagrams the udp camera takes. */
#include "base/os/clock.h"
#include "camera/senders.h"
#include "tests/support/test.h"

enum { APART, CONTINUES };

static struct senders senders;

static enum sender_verdict hear(int port, bool continues, int at_ms)
{
    return senders_judge(&senders, (struct sender){.family = AF_INET, .port = port}, continues,
                         at_ms * NS_PER_MS);
}

static int follow_the_first(void **state)
{
    (void)state;
    senders = (struct senders){0};
    return hear(0, APART, 1000) != SENDER_FOLLOWED; /* a bare FPGA may send from port 0 */
}

static void test_a_rival_is_ignored_even_as_its_numbers_pass_the_streams(void **state)
{
    (void)state;
    for (int ms = 1001; ms < 2000; ms++) {
        assert_int_equal(hear(0, CONTINUES, ms), SENDER_FOLLOWED);
        assert_int_equal(hear(2, ms / 10 == 150, ms), SENDER_IGNORED);
    }
}

static void test_after_a_silence_another_is_a_change_once(void **state)
{
    (void)state;
    assert_int_equal(hear(2, APART, 1099), SENDER_IGNORED);
    assert_int_equal(hear(2, CONTINUES, 1100), SENDER_CHANGED);
    assert_int_equal(hear(2, APART, 1100), SENDER_FOLLOWED);
    assert_int_equal(hear(0, APART, 1101), SENDER_IGNORED);
}

static void test_a_stream_may_go_on_from_any_socket(void **state)
{
    (void)state;
    for (int i = 1; i < 300; i++)
        assert_int_equal(hear(i % 3, CONTINUES, 1000 + i), SENDER_FOLLOWED);
}

static void test_one_that_slipped_in_is_found_out_by_the_next_true_frame(void **state)
{
    (void)state;
    assert_int_equal(hear(2, CONTINUES, 1001), SENDER_FOLLOWED);
    assert_int_equal(hear(0, APART, 1002), SENDER_CHANGED);
    assert_int_equal(hear(2, CONTINUES, 1003), SENDER_IGNORED);
}

static void test_hosts_differ_on_one_port(void **state)
{
    (void)state;
    for (int family = 0; family < 2; family++) {
        struct sockaddr_storage address = {.ss_family = family ? AF_INET6 : AF_INET};
        senders = (struct senders){0};
        senders_judge(&senders, sender_at(&address), APART, 0);
        ((char *)&address)[family ? 23 : 7] = 1; /* the host's last byte */
        assert_int_equal(senders_judge(&senders, sender_at(&address), APART, 0), SENDER_IGNORED);
    }
}

#define TEST(name) cmocka_unit_test_setup(name, follow_the_first)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_a_rival_is_ignored_even_as_its_numbers_pass_the_streams),
        TEST(test_after_a_silence_another_is_a_change_once),
        TEST(test_a_stream_may_go_on_from_any_socket),
        TEST(test_one_that_slipped_in_is_found_out_by_the_next_true_frame),
        TEST(test_hosts_differ_on_one_port),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
