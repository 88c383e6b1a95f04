#include "rtc/supervisor/task.h"

#include "base/files/calibration.h"

#include <assert.h>
#include <stdarg.h>
#include <string.h>

void task_change_array(struct task_result *result, const char *key, struct array *array)
{
    if (!array->values)
        return;
    assert(result->count < TASK_MOST_CHANGES);
    result->arrays[result->count] = *array;
    result->changes[result->count] = (struct change){key, .array = &result->arrays[result->count]};
    result->count++;
    *array = (struct array){0};
}

void task_change_text(struct task_result *result, const char *key, const char *text)
{
    assert(result->count < TASK_MOST_CHANGES);
    char *copy = result->texts[result->count];
    snprintf(copy, TASK_TEXT_BYTES, "%s", text);
    result->changes[result->count++] = (struct change){key, .text = copy};
}

void task_change_number(struct task_result *result, const char *key, double number)
{
    assert(result->count < TASK_MOST_CHANGES);
    result->changes[result->count++] = (struct change){key, .number = number};
}

bool task_report(struct task_result *result, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result->text, sizeof result->text, format, arguments);
    va_end(arguments);
    return true;
}

bool task_wait_for_frames(struct task_result *result, int has, int needs)
{
    return task_wait(result, "it has %d of the %d frames %s that it needs", has, needs,
                     result->probe ? "with the probe" : "in closed loop");
}

void task_result_free(struct task_result *result)
{
    for (size_t i = 0; i < result->count; i++)
        array_free(&result->arrays[i]);
    json_decref(result->sky);
}

bool task_key_is_users(const struct snapshot *snapshot, const char *key)
{
    const struct config *config = snapshot->setup.config;
    const char *value = config_text(config, key);
    bool by_task = snapshot_changed_at(snapshot, key) && !snapshot_set_by_user(snapshot, key);
    return value && !by_task &&
           !calibration_is_of_a_set(config_text(config, "service.calibration"), value);
}

bool task_user_has_set(const struct snapshot *snapshot, const char *key, uint64_t revision)
{
    return revision && snapshot_set_by_user(snapshot, key) &&
           snapshot_changed_at(snapshot, key) > revision;
}

const char *task_users_change(const struct snapshot *snapshot, const char *const *keys,
                              uint64_t revision)
{
    for (; keys && *keys; keys++)
        if (task_user_has_set(snapshot, *keys, revision))
            return *keys;
    return NULL;
}

bool task_lists(const char *const *keys, const char *key)
{
    for (; keys && *keys; keys++)
        if (strcmp(*keys, key) == 0)
            return true;
    return false;
}
