#include "base/core/common.h"
#include "base/files/atomic_file.h"
#include "tests/support/scratch.h"
#include "tests/support/test.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct error error;

static void a_file_is_replaced_only_by_force(void **state)
{
    (void)state;
    atomic_file_force = false;
    scratch_write("file", "old", 3);
    assert_int_equal(symlink("absent", "link"), 0);
    assert_false(atomic_file_check("file", &error) || atomic_file_check("link", &error));
    assert_false(atomic_file_save("file", "new", 3, &error));
    assert_int_equal(error.kind, ERROR_INPUT);
    scratch_assert_content("file", "old");
    assert_int_equal(scratch_count_files(), 2);
}

static void a_file_that_appears_meanwhile_is_kept_and_so_is_the_draft(void **state)
{
    (void)state;
    atomic_file_force = false;
    struct atomic_file output;
    assert_succeeds(atomic_file_open(&output, "file", &error), error);
    assert_true(atomic_file_write(&output, "new", 3, 0));
    scratch_write("file", "old", 3);
    assert_false(atomic_file_commit(&output, &error));
    assert_int_equal(error.kind, ERROR_INPUT);
    assert_non_null(strstr(error.text, output.temporary));
    scratch_assert_content("file", "old");
    scratch_assert_content(output.temporary, "new");
}

static void a_stream_needs_no_force_and_stays_what_it_is(void **state)
{
    (void)state;
    atomic_file_force = false;
    assert_int_equal(mkfifo("fifo", 0600), 0);
    int reader = open("fifo", O_RDONLY | O_NONBLOCK);
    assert_succeeds(atomic_file_save("fifo", "new", 3, &error), error);
    char content[8] = "";
    assert_int_equal(read(reader, content, sizeof content), 3);
    assert_string_equal(content, "new");
    close(reader);
    assert_succeeds(atomic_file_save("/dev/null", "new", 3, &error), error);
}

static void the_target_changes_only_on_commit(void **state)
{
    (void)state;
    atomic_file_force = true;
    scratch_write("file", "old", 3);
    for (int commit = 0; commit <= 1; commit++) {
        struct atomic_file output;
        assert_succeeds(atomic_file_open(&output, "file", &error), error);
        assert_int_equal(write(output.fd, "new", 3), 3);
        scratch_assert_content("file", "old");
        if (commit)
            assert_succeeds(atomic_file_commit(&output, &error), error);
        else
            atomic_file_discard(&output);
        scratch_assert_content("file", commit ? "new" : "old");
        assert_int_equal(scratch_count_files(), 1);
    }
}

static void a_configuration_is_made_but_never_replaced(void **state)
{
    (void)state;
    atomic_file_force = true;
    assert_succeeds(atomic_file_save("Bench.INI", "old", 3, &error), error);
    assert_false(atomic_file_save("Bench.INI", "new", 3, &error));
    assert_int_equal(error.kind, ERROR_INPUT);
    scratch_assert_content("Bench.INI", "old");
}

static void a_link_and_a_mode_are_kept(void **state)
{
    (void)state;
    atomic_file_force = true;
    scratch_write("file", "old", 3);
    assert_int_equal(chmod("file", 0640) || symlink("file", "link"), 0);
    assert_succeeds(atomic_file_save("link", "new", 3, &error), error);
    scratch_assert_content("file", "new");
    struct stat status;
    assert_int_equal(lstat("file", &status), 0);
    assert_int_equal(status.st_mode & 0777, 0640);
}

static void impossible_targets_are_bad_input(void **state)
{
    (void)state;
    atomic_file_force = true;
    scratch_write("file", "old", 3);
    const char *const targets[] = {"", ".", "absent/", "absent/file", "file/file"};
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        error.kind = ERROR_NONE;
        assert_false(atomic_file_save(targets[i], "new", 3, &error));
        assert_int_equal(error.kind, ERROR_INPUT);
    }
    assert_int_equal(scratch_count_files(), 1);
}

static void a_full_disk_keeps_the_old_file(void **state)
{
    (void)state;
    atomic_file_force = true;
    scratch_write("file", "old", 3);
    scratch_limit_bytes(2);
    assert_false(atomic_file_save("file", "new", 3, &error));
    assert_int_equal(error.kind, ERROR_RUNTIME);
    scratch_assert_content("file", "old");
    assert_int_equal(scratch_count_files(), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_file_is_replaced_only_by_force),
        scratch_test(a_file_that_appears_meanwhile_is_kept_and_so_is_the_draft),
        scratch_test(a_stream_needs_no_force_and_stays_what_it_is),
        scratch_test(the_target_changes_only_on_commit),
        scratch_test(a_configuration_is_made_but_never_replaced),
        scratch_test(a_link_and_a_mode_are_kept),
        scratch_test(impossible_targets_are_bad_input),
        scratch_test(a_full_disk_keeps_the_old_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
