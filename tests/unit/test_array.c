/* Text, limits and writing. tests/system/test_arrays.py has the files of numpy and astropy. */
#include "base/core/common.h"
#include "base/files/array_file.h"
#include "base/files/fits.h"
#include "tests/support/scratch.h"
#include "tests/support/test.h"

#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

static struct error error;
static struct array array;

static bool read_bytes(const void *content, size_t bytes)
{
    array_free(&array);
    scratch_write("in", content, bytes);
    return array_read(&array, "in", 100, &error);
}

static void assert_array(const char *what, const char *shape, const float *values)
{
    require(strcmp(array_shape_text(array.rank, array.shape).text, shape) == 0, "%s: shape %s",
            what, array_shape_text(array.rank, array.shape).text);
    require(memcmp(array.values, values, array_count(&array) * sizeof *values) == 0,
            "%s: other values", what);
    array_free(&array);
}

static void assert_text_gives(const char *text, const char *shape, const float *values)
{
    require(read_bytes(text, strlen(text)), "%s: %s", text, error.text);
    assert_array(text, shape, values);
}

static const float table[] = {1, -0.5f, 30, 4.25f, 5, 0.006f};

static void tables_as_people_save_them(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "1 -0.5 30\n4.25 5 0.006\n",
        "   1   -.5  +3e1  \n 4.25    5.  6E-3",
        "1,-0.5,030\r\n4.25,5,0.006\r\n",
        "1, -0.5, 30,\r4.25 ,5 ,6.0D-03,\r\x1a",
        "1\t-0.5\t30\t\n4.25 \t 5\t0.006\t\n",
        "\ufeff1;\u22120,5;30\n4,25;5;0,006\n",
        "1;-0.5;30\n4.25;5;0.006\n",
        "1\t-0,5\t30\n4,25\t5\t0,006\n",
        "1 -0,5 30\n4,25\u00a0 5 6,0e-3\n",
        "\"1\",\"-0,5\",\"30\"\n\"4,25\",\"5\",\"0,006\"\n",
        "| 1 | -0.5 | 30 |\n| 4.25 | 5 | 0.006 |\n",
        "# 7 8 9\n% 7\n// 8\n\n1 -0.5 30 # first; 2,3\n \n4.25 5 0.006\n\n# end",
        "sep=;\nMatrix of run 3, 2024-01-05;;\n;;\na1;a2;a3\n1;-0,5;30\n;;\n4,25;5;0,006\n",
        "Sp\xe4ter\n\u77e9\u9635\n\"\"\n,x,y,z\n,1,-0.5,30\n,4.25,5,0.006\n",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_text_gives(texts[i], "(2, 3)", table);
}

static void one_row_or_column_has_rank_1(void **state)
{
    (void)state;
    assert_text_gives("1 -0.5 30", "(3,)", table);
    assert_text_gives("flat\n1\n-0.5\n30\n4.25\n", "(4,)", table);
    assert_text_gives("1\n-0,5\n30\n4,25\n", "(4,)", table);
    assert_text_gives("4,25\n5\n0,006\n", "(3,)", table + 3);
    assert_text_gives("1\n", "(1,)", table);
    assert_text_gives("1,-0.5\n", "(2,)", table);
    assert_text_gives("1,2\n3,4.5\n", "(2, 2)", (float[]){1, 2, 3, 4.5f});
    assert_text_gives("0,1,2\n3,4,5\n", "(2, 3)", (float[]){0, 1, 2, 3, 4, 5});
    assert_text_gives("x,y,width,height\n0,1,2,3\n", "(4,)", (float[]){0, 1, 2, 3});
}

static void the_index_of_pandas_is_left_out(void **state)
{
    (void)state;
    static const char *const tables[] = {
        ",0,1,2\n0,1,-0.5,30\n1,4.25,5,0.006\n",
        ",a,b [V],\"c, d\"\r\n3,1,-0.5,30\r\n7,4.25,5,0.006\r\n",
        "\t0\t1\t2\n0\t1\t-0.5\t30\n1\t4.25\t5\t0.006\n",
        "\"\";\"V1\";\"V2\";\"V3\"\n\"1\";1;-0,5;30\n\"2\";4,25;5;0,006\n",
    };
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        assert_text_gives(tables[i], "(2, 3)", table);
    assert_text_gives(",0\n0,1\n1,-0.5\n2,30\n", "(3,)", table);
    assert_text_gives(",flat\n0,1\n1,-0.5\n2,30\n", "(3,)", table);
    assert_text_gives(",flat\n0,7\n1,5\n", "(2,)", (float[]){7, 5});
    assert_succeeds(array_read(&array, "in", 2, &error), error);
    array_free(&array);
    assert_false(array_read(&array, "in", 1, &error));
}

static void the_heading_of_a_series_is_doubted_where_any_length_would_do(void **state)
{
    (void)state;
    assert_text_gives("0\n0.5\n0.0\n1e-05\n0.25\n-0.5\n", "(6,)",
                      (float[]){0, 0.5f, 0, 1e-5f, 0.25f, -0.5f});
    assert_false(array_read(&array, "in", SIZE_MAX, &error));
    assert_contains(error.text, "line 1");
    static const char *const data[] = {"0\n0.5\n0\n0.5\n0.25\n0.5\n",
                                       "0.0\n0.5\n0.5\n0.5\n0.25\n0.5\n",
                                       "# gains\n0\n0.5\n0.5\n0.5\n0.25\n0.5\n"};
    for (size_t i = 0; i < COUNT_OF(data); i++) {
        scratch_write("in", data[i], strlen(data[i]));
        assert_succeeds(array_read(&array, "in", SIZE_MAX, &error), error);
        assert_int_equal(array_count(&array), 6);
        array_free(&array);
    }
}

static void numbers_that_only_look_like_labels_are_data(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"1,2,3,4,5\n10,9,8,7,6\n", "(2, 5)"}, /* maps */
        {"1 2 3 4 5\n0 6 -1 8 0\n", "(2, 5)"},
        {"1 6\n2 7\n3 8\n4 9\n5 10\n", "(5, 2)"},
        {"5\n4\n3\n2\n1\n0\n", "(6,)"},   /* an order */
        {"1 2 3 4\n4 2 3 4\n", "(2, 4)"}, /* boxes */
        {"x,y,width,height\n0,1,2,3\n8,8,4,4\n", "(2, 4)"},
        {"0 0 1 1\n1 0 1 1\n2 0 1 1\n3 0 1 1\n4 0 1 1\n", "(5, 4)"},
        {"3 0 8 8\n", "(4,)"},
        {"0 5 0.5\n1 0 0.5\n2 0 0.5\n3 5 0.5\n4 5 1\n", "(5, 3)"}, /* slaves */
        {"2 0 0.5\n", "(3,)"},
        {"index,master,weight\n0,5,0.5\n1,6,0.5\n3,7,0.5\n4,8,0.5\n5,9,0.5\n", "(5, 3)"},
        {"10 0.5\n20 0.5\n30 0.5\n40 0.5\n50 0.5\n", "(5, 2)"},
        {"1\n0.5\n", "(2,)"},
        {"3,\n17,\n40,\n", "(3,)"},
        {"0,\n1,\n2\n", "(3,)"},
        {"0 \n1 \n2 \n", "(3,)"},
        {"1 0\n0 1\n", "(2, 2)"},
        {",A title,\n0.5,1.5,2\n3,4,5\n", "(2, 3)"},
        {"# shape (2, 3)\n1,2,3\n0.5,0.25,0.5\n", "(2, 3)"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        require(read_bytes(cases[i][0], strlen(cases[i][0])), "%s: %s", cases[i][0], error.text);
        assert_string_equal(array_shape_text(array.rank, array.shape).text, cases[i][1]);
    }
    array_free(&array);
}

static void utf16_in_both_byte_orders(void **state)
{
    (void)state;
    static const uint16_t text[] = u"\ufeffMa\u00dfe\r\n1\t\u22120.5\t30\r\n4.25\t5\t0.006\r\n";
    uint16_t units[COUNT_OF(text) - 1];
    for (int swap = 0; swap <= 1; swap++) {
        for (size_t i = 0; i < COUNT_OF(units); i++)
            units[i] = swap ? __builtin_bswap16(text[i]) : text[i];
        assert_succeeds(read_bytes(units, sizeof units), error);
        assert_array("UTF-16", "(2, 3)", table);
    }
    assert_false(read_bytes(units, sizeof units - 1));
    assert_contains(error.text, "line 4");
    assert_false(read_bytes(units + 1, sizeof units - 2));
    assert_contains(error.text, "line 1: binary data");
}

static void an_index_without_values_is_refused(void **state)
{
    (void)state;
    static const char *const cases[] = {",flat\n0,\n1,\n", "0,\n1,\n2,\n", "1;;\r\n2;;\r\n",
                                        "0\t\n1\t\n", "actuator,flat\n0,\"\"\n1,\"\"\n"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        require(!read_bytes(cases[i], strlen(cases[i])), "accepted: %s", cases[i]);
        assert_contains(error.text, "after the index is empty");
    }
}

static void doubtful_text_is_refused_with_its_line(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "in: the file is empty"},
        {"# nothing\nflat\n", "holds no numbers"},
        {"1 2 3\n\n4 5", "line 3: 2 values, but line 1 has 3"},
        {"1 2\r\n3 4e", "line 2: \"4e\" is not a number"},
        {"1 2\n3 4\nthe end\n", "line 3: \"the\""},
        {"1,,3\n4,,6\n", "line 1: column 2 is empty"},
        {"1\t\t3\n", "line 1: column 2 is empty"},
        {"1;2;\n;3;4\n", "line 2: begins in column 2"},
        {"1\n\"\"\n3\n", "line 2: the value is missing"},
        {"flat\n\"\"\n3\n", "line 2: the value is missing"},
        {"# flat\n0,5\n1,25\n", "line 2: the comma may be a decimal comma or part"},
        {"5\t1,234\n6\t2,000\n", "line 1: the comma may be a decimal comma or mark thousands"},
        {"5;6\n7;1.234\n", "line 2: between semicolons"},
        {"1.5;2\n3;4,5\n", "a point on line 1 and a comma on line 2"},
        {"1\u00a0234\n", "line 1: \"1??234\""},
        {"0,1,2\n0.5,0.25,1\n", "column numbers"},
        {"# flat\n1 2 3\n0.5 0 0.25\n", "line 2: this row may be column numbers"},
        {"0,1\n0.5,0.25\n", "column numbers"},
        {"1\t2\t3\t4\t5\n0\t0\t0\t0\t0\n", "column numbers"},
        {"1,2,3,4,5\n0,1,2,3,0\n4,5,6,7,8\n", "column numbers"},
        {"0,1,2,3\n0,0,8,8\n8,0,8,8\n", "column numbers"},
        {"0,0.5\n1,0.25\n2,0\n", "index"},
        {"actuator,flat\n1,0.5\n2,0.25\n", "index"},
        {"0,0.0\n1,0.0\n2,0.0\n3,0.0\n4,0.0\n", "index"},
        {"0,0,0,8,8\n1,8,0,8,8\n2,0,8,8,8\n3,8,8,8,8\n4,16,8,8,8\n", "index"},
        {",flat\n1,0.5\n0,0.25\n", "index"},
        {",Unnamed: 0,flat\n0,0,0.5\n1,1,0.25\n", "index"},
        {",index,flat\n0,4,0.5\n1,2,0.25\n", "index"},
        {"Unnamed: 0,flat\n7,0.5\n3,0.25\n", "index"},
        {"actuator,flat\n0,0.5\n1,0.25\n3,0.5\n4,0.5\n5,0.5\n", "line 2: the first column"},
        {"3\n0.5\n0\n0.25\n", "count"},
        {"2 0.5 0.25\n", "count"},
        {"5\n900\n901\n900\n899\n900\n", "count"},
        {"3 2\n0.5 1.5\n2.5 3\n4 5.5\n", "count"},
        {"2\n0.5 1 2\n3 4 5\n", "count"},
        {"Y,X,width,height\n0,8,8,8\n", "line 1: put the columns in the order"},
        {"0x10\n", "line 1"},
        {"50%\n", "line 1"},
        {"1.#INF\n2\n", "line 1"},
        /* A damaged first row is no header. */
        {"O.25\n0.5\n", "line 1: \"O.25\""},
        {"l024\n512\n", "line 1"},
        {"0.2x\n0.5\n", "line 1"},
        {"abc 2\n3 4\n", "line 1"},
        {"N/A\n0.5\n", "line 1"},
        {"#N/A,2.5\n3,4\n", "line 1"},
        {"x,y\n#DIV/0!,#REF!\n3.5,4\n", "line 2"},
        {"\u2014\n0.5\n", "line 1"},
        {"\uff11\uff12\n0.5\n", "line 1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        require(!read_bytes(cases[i][0], strlen(cases[i][0])), "accepted: %s", cases[i][0]);
        assert_contains(error.text, cases[i][1]);
        assert_int_equal(error.kind, ERROR_INPUT);
        assert_null(array.values);
    }
}

static void values_that_are_not_finite_are_kept_and_found(void **state)
{
    (void)state;
    const char *text = "1 2 3\n4 NaN -inf\n";
    assert_succeeds(read_bytes(text, strlen(text)), error);
    assert_false(array_check_finite(&array, &error));
    assert_contains(error.text, "(1, 1), counting from 0, is NaN");
    array.values[4] = 0;
    assert_false(array_check_finite(&array, &error));
    assert_contains(error.text, "(1, 2), counting from 0, is infinite");
    array.values[5] = 0;
    assert_true(array_check_finite(&array, &error));
    array_free(&array);
}

static void the_limit_is_exact(void **state)
{
    (void)state;
    scratch_write("text", "1 2 3\n4 5 6\n", 12);
    struct array six = {2, {2, 3}, (float[6]){0}, PIXEL_F32};
    assert_succeeds(array_write(&six, "fits", NULL, 0, &error), error);
    for (int fits = 0; fits <= 1; fits++) {
        assert_false(array_read(&array, fits ? "fits" : "text", 5, &error));
        assert_contains(error.text, "the limit here is 5 values");
        assert_succeeds(array_read_frames(&array, fits ? "fits" : "text", &error), error);
        assert_string_equal(array_shape_text(array.rank, array.shape).text, "(1, 2, 3)");
        array_free(&array);
        assert_succeeds(array_read(&array, fits ? "fits" : "text", 6, &error), error);
        array_free(&array);
    }
}

static void a_forbidden_file_names_the_user_who_needs_it(void **state)
{
    (void)state;
    scratch_write("private", "1 2", 3);
    assert_int_equal(chmod("private", 0), 0);
    uid_t own = geteuid();
    const struct passwd *reader = own ? getpwuid(own) : getpwnam("nobody");
    if (!reader || seteuid(reader->pw_uid) != 0) {
        skip();
        return;
    }
    char advice[128];
    snprintf(advice, sizeof advice, "Permission denied; let %s read", reader->pw_name);
    bool was_read = array_read(&array, "private", 2, &error);
    assert_int_equal(seteuid(own), 0);
    assert_false(was_read);
    assert_contains(error.text, advice);
}

static void cards_are_written(void **state)
{
    (void)state;
    const struct array_card cards[] = {{"GAIN", "a comment", NULL, 0.1},
                                       {"FRAMES", NULL, NULL, 200},
                                       {"UNKNOWN", NULL, NULL, NAN}};
    struct array one = {1, {1}, (float[]){2}, PIXEL_F32};
    assert_succeeds(array_write(&one, "out", cards, COUNT_OF(cards), &error), error);
    fitsfile *file;
    int status = 0;
    char values[COUNT_OF(cards)][FLEN_VALUE];
    fits_open_diskfile(&file, "out", READONLY, &status);
    for (size_t i = 0; i < COUNT_OF(cards); i++)
        fits_read_keyword(file, cards[i].name, values[i], NULL, &status);
    assert_int_equal(fits_close_file(file, &status), 0);
    assert_string_equal(values[0], "0.1");
    assert_string_equal(values[1], "200");
    assert_string_equal(values[2], "");
}

/* cfitsio buffers, so the failure may come at any step, the closing included. */
static void a_full_disk_at_any_point_keeps_the_old_file(void **state)
{
    (void)state;
    static float values[FITS_BLOCK / sizeof(float) * 100];
    const size_t counts[] = {1, COUNT_OF(values)};
    scratch_write("out", "old", 3);
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        struct array large = {1, {counts[i]}, values, PIXEL_F32};
        size_t bytes = FITS_BLOCK + ROUND_UP(counts[i] * sizeof(float), FITS_BLOCK);
        for (size_t short_by = 1; short_by < bytes; short_by += 1999) {
            scratch_limit_bytes(bytes - short_by);
            assert_false(array_write(&large, "out", NULL, 0, &error));
            assert_contains(error.text, "out: cannot be written");
            scratch_assert_content("out", "old");
        }
    }
    assert_int_equal(scratch_count_files(), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(tables_as_people_save_them),
        scratch_test(one_row_or_column_has_rank_1),
        scratch_test(the_index_of_pandas_is_left_out),
        scratch_test(the_heading_of_a_series_is_doubted_where_any_length_would_do),
        scratch_test(numbers_that_only_look_like_labels_are_data),
        scratch_test(utf16_in_both_byte_orders),
        scratch_test(doubtful_text_is_refused_with_its_line),
        scratch_test(an_index_without_values_is_refused),
        scratch_test(values_that_are_not_finite_are_kept_and_found),
        scratch_test(the_limit_is_exact),
        scratch_test(a_forbidden_file_names_the_user_who_needs_it),
        scratch_test(cards_are_written),
        scratch_test(a_full_disk_at_any_point_keeps_the_old_file),
    };
    atomic_file_force = true;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
