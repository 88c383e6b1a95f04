#include "rtc/supervisor/tasks.h"

#include <string.h>
#include <strings.h>

#define BETWEEN " \t,[]()'\"" /* the last five come with a list pasted from Python */

static bool is_word(const char *word, size_t length, const char *name)
{
    return strlen(name) == length && strncasecmp(word, name, length) == 0;
}

static bool refuse(const char *word, size_t length, struct error *error)
{
    char names[TASK_TEXT_BYTES] = "";
    for (int i = 0; supervisor_tasks[i]; i++)
        snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s", i ? ", " : "",
                 supervisor_tasks[i]->name);
    return error_input(error, "there is no task \"%.*s\"; give all, none, or some of: %s",
                       (int)(length < 64 ? length : 64), word, names);
}

static bool choose_word(const char *word, size_t length, const struct config *config,
                        bool chosen[MOST_TASKS], struct error *error)
{
    bool all = is_word(word, length, "all"), known = all || is_word(word, length, "none");
    for (int i = 0; supervisor_tasks[i]; i++) {
        const struct task *task = supervisor_tasks[i];
        if (all ? !task->suits || (config && task->suits(config))
                : is_word(word, length, task->name))
            known = chosen[i] = true;
    }
    return known || refuse(word, length, error);
}

static bool check_pair(const struct task *a, const struct task *b, struct error *error)
{
    for (const char *const *key = a->writes; key && *key; key++)
        if (task_lists(b->writes, *key) && !(a->shares_keys && b->shares_keys))
            return error_input(error, "the tasks %s and %s both write %s; choose one", a->name,
                               b->name, *key);
    return true;
}

bool tasks_choose(const char *list, const struct config *config, bool chosen[MOST_TASKS],
                  struct error *error)
{
    memset(chosen, 0, MOST_TASKS * sizeof *chosen);
    for (size_t length; list && *(list += strspn(list, BETWEEN)); list += length) {
        length = strcspn(list, BETWEEN);
        if (!choose_word(list, length, config, chosen, error))
            return false;
    }
    for (int i = 0; config && supervisor_tasks[i]; i++)
        if (supervisor_tasks[i]->implied)
            chosen[i] = supervisor_tasks[i]->implied(config);
    for (int i = 0; i < MOST_TASKS; i++)
        for (int j = 0; chosen[i] && j < i; j++)
            if (chosen[j] && !check_pair(supervisor_tasks[j], supervisor_tasks[i], error))
                return false;
    return true;
}
