#include "base/files/decoder.h"
#include "tests/support/test.h"

#include <stdlib.h>

#define REPEATS 20000 /* so that the decoder's buffers end within characters */

static char *repeat(const void *head, size_t head_size, const void *unit, size_t size)
{
    char *all = malloc(head_size + REPEATS * size);
    assert_non_null(all);
    memcpy(all, head, head_size);
    for (size_t i = 0; i < REPEATS; i++)
        memcpy(all + head_size + i * size, unit, size);
    return all;
}

/* Twice: the second time after a rewind from the middle. */
static void expect(char *bytes, size_t size, const char *expected, size_t length)
{
    FILE *file = fmemopen(bytes, size, "r"), *text = decoder_open(file);
    char *got = malloc(length + 1);
    assert_non_null(text);
    for (int pass = 0; pass < 2; pass++) {
        assert_int_equal(fread(got, 1, length + 1, text), length);
        assert_memory_equal(got, expected, length);
        rewind(text);
        assert_int_equal(fread(got, 1, length / 2, text), length / 2);
        rewind(text);
    }
    free(got);
    fclose(text);
    fclose(file);
}

static void test_a_marked_file_becomes_utf8(void **state)
{
    (void)state;
    char *utf8 = repeat("\ufeff", 3, "1\u2212\U0001f52d\n", 9);
    char *utf16 = repeat(u"\ufeff", 2, u"1\u2212\U0001f52d\n", 10);
    char *utf32 = repeat(U"\ufeff", 4, U"1\u2212\U0001f52d\n", 16);
    expect(utf8, 3 + 9 * REPEATS, utf8, 3 + 9 * REPEATS);
    expect(utf16, 2 + 10 * REPEATS, utf8, 3 + 9 * REPEATS);
    expect(utf32, 4 + 16 * REPEATS, utf8, 3 + 9 * REPEATS);
    free(utf8);
    free(utf16);
    free(utf32);
}

/* 0.1.0 opens a file that an INI file names in Latin-1. */
static void test_a_file_of_bytes_keeps_every_byte(void **state)
{
    (void)state;
    char bytes[256];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (char)i;
    expect(bytes, sizeof bytes, bytes, sizeof bytes);
    char marked[] = "\ufeffcaf\xe9";
    expect(marked, sizeof marked, marked, sizeof marked);
}

static void test_a_cut_character_leaves_a_trace(void **state)
{
    (void)state;
    char cut[] = {'\xff', '\xfe', '1', 0, '2'};
    expect(cut, sizeof cut, "\ufeff1\ufffd", 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_marked_file_becomes_utf8),
        cmocka_unit_test(test_a_file_of_bytes_keeps_every_byte),
        cmocka_unit_test(test_a_cut_character_leaves_a_trace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
