/* The value of supervisor.tasks. It is refused as bad input, or chooses only what it names. */
#include "rtc/supervisor/tasks.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *list = strndup((const char *)data, size);
    bool chosen[MOST_TASKS];
    struct error error;
    bool taken = tasks_choose(list, NULL, chosen, &error);
    expect(taken || error.kind == ERROR_INPUT);
    for (int i = 0; taken && supervisor_tasks[i]; i++)
        expect(!chosen[i] || strcasestr(list, supervisor_tasks[i]->name) ||
               strcasestr(list, "all"));
    free(list);
    return 0;
}
