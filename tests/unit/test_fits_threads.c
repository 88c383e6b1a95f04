/* Trips are saved, and arrays read, by several threads at once. TSan's build is the sharp judge. */
#include "base/core/date.h"
#include "base/files/array_file.h"
#include "base/files/atomic_file.h"
#include "base/files/recording.h"
#include "tests/support/scratch.h"
#include "tests/support/test.h"

#include <pthread.h>
#include <stdio.h>

#define WRITERS 4
#define ROUNDS 10
#define SLOPES 6

struct writer {
    pthread_t thread;
    int number;
    bool done;
    struct error error;
};

static bool record_one_frame(const char *path, float slope, struct error *error)
{
    struct recording_spec spec = {
        .geometry = {3, 2, SLOPES, 1}, .configuration = "control.gain = 0.4\n", .calibration = ""};
    struct telemetry_record *record = calloc(1, telemetry_record_bytes(SLOPES, 1));
    if (!record)
        return error_no_memory(error);
    record->values[0] = slope;
    struct recording *recording = recording_create(path, &spec, error);
    bool added = recording && recording_add(recording, 0, record, NULL, error);
    free(record);
    if (added)
        return recording_finish(recording, error);
    recording_discard(recording);
    return false;
}

static bool comes_back(const char *path, float value, struct error *error)
{
    struct array written = {.rank = 1, .shape = {1}, .values = &value}, found = {0};
    bool same = array_write(&written, path, NULL, 0, error) && array_read(&found, path, 1, error) &&
                (found.values[0] == value || error_runtime(error, "%s has another's value", path));
    array_free(&found);
    return same;
}

static void *write_files(void *argument)
{
    struct writer *writer = argument;
    char recording[32], array[32];
    snprintf(recording, sizeof recording, "recording-%d.fits", writer->number);
    snprintf(array, sizeof array, "array-%d.fits", writer->number);
    writer->done = true;
    for (int i = 0; i < ROUNDS && writer->done; i++) {
        float value = ROUNDS * writer->number + i;
        writer->done = record_one_frame(recording, value, &writer->error) &&
                       comes_back(array, value, &writer->error);
    }
    return NULL;
}

static void threads_keep_to_their_own_files(void **state)
{
    (void)state;
    struct writer writers[WRITERS] = {0};
    for (int i = 0; i < WRITERS; i++) {
        writers[i].number = i;
        assert_int_equal(pthread_create(&writers[i].thread, NULL, write_files, &writers[i]), 0);
    }
    for (int i = 0; i < WRITERS; i++)
        pthread_join(writers[i].thread, NULL);
    for (int i = 0; i < WRITERS; i++)
        assert_succeeds(writers[i].done, writers[i].error);
    assert_int_equal(scratch_count_files(), 2 * WRITERS);
}

static void writing_leaves_the_shared_date_of_libc_alone(void **state)
{
    (void)state;
    struct error error;
    const struct tm *shared = gmtime(&(time_t){0});
    assert_succeeds(record_one_frame("out", 1, &error), error);
    assert_int_equal(shared->tm_year, 70);
    assert_string_equal(date_text(DATE_ISO, 1000000000).text, "2001-09-09T01:46:40");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(threads_keep_to_their_own_files),
        scratch_test(writing_leaves_the_shared_date_of_libc_alone),
    };
    atomic_file_force = true;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
