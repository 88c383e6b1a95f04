#include "base/core/json.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

/* 15 digits give back a number as it was typed, and any float exactly. */
#define FORMAT JSON_REAL_PRECISION(15)
#define REPLACEMENT "\xef\xbf\xbd"

static _Thread_local enum { UNWATCHED, WATCHED, STARVED } watch;

static void *allocate(size_t bytes)
{
    void *memory = watch == STARVED ? NULL : malloc(bytes);
    if (!memory && watch == WATCHED)
        watch = STARVED;
    return memory;
}

__attribute__((constructor)) static void take_over_allocation(void)
{
    json_set_alloc_funcs(allocate, free);
}

void json_watch_begin(void)
{
    watch = WATCHED;
}

bool json_watch_end(void)
{
    bool whole = watch != STARVED;
    watch = UNWATCHED;
    return whole;
}

json_t *json_watch_finish(json_t *value, struct error *error)
{
    if (json_watch_end() && value)
        return value;
    json_decref(value);
    error_no_memory(error);
    return NULL;
}

/* The bytes of the character at `text`, or 0 if there is no valid one. */
static size_t character_length(const char *text)
{
    for (size_t length = 1; length <= 4 && text[length - 1]; length++) {
        json_t *character = json_stringn(text, length);
        if (character) {
            json_decref(character);
            return length;
        }
    }
    return 0;
}

json_t *json_from_text(const char *text)
{
    if (!text)
        return json_null();
    json_t *string = json_string(text);
    if (string)
        return string;
    char *clean = malloc(strlen(text) * strlen(REPLACEMENT) + 1), *end = clean;
    if (!clean)
        return NULL;
    while (*text) {
        size_t length = character_length(text);
        end = length ? mempcpy(end, text, length) : stpcpy(end, REPLACEMENT);
        text += length ? length : 1;
    }
    string = json_stringn(clean, end - clean);
    free(clean);
    return string;
}

json_t *json_from_number(double number)
{
    return isfinite(number) ? json_real(number) : json_null();
}

json_t *json_from_numbers(const double *numbers, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_from_number(numbers[i]));
    return list;
}

const char *json_member_text(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

double json_member_number(const json_t *object, const char *name)
{
    return json_number_value(json_object_get(object, name));
}

void json_print(const json_t *value)
{
    json_dumpf(value, stdout, FORMAT | JSON_ENCODE_ANY);
    putchar('\n');
}

int json_send_bytes(int socket, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t sent = send(socket, (const char *)bytes + done, length - done, MSG_NOSIGNAL);
        if (sent >= 0)
            done += sent;
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

int json_send(int socket, const json_t *value)
{
    json_watch_begin();
    char *line = json_dumps(value, FORMAT);
    if (!json_watch_end() || !line) {
        free(line);
        return ENOMEM;
    }
    size_t length = strlen(line);
    line[length++] = '\n'; /* in place of the terminator */
    int failure = json_send_bytes(socket, line, length);
    free(line);
    return failure;
}
