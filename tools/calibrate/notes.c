/* The notes that make a calibration outlast the values of the INI file that it has replaced.
 * rtc/parameters/replaced.h reads them. */
#include "base/files/atomic_file.h"
#include "tools/calibrate/sets.h"
#include "tools/client.h"

#include <string.h>
#include <unistd.h>

static bool write_note(const char *sets, const char *name, const char *text, struct error *error)
{
    char folder[PATH_MAX + sizeof CALIBRATION_NOTES], path[sizeof folder + NAME_MAX + 1];
    snprintf(folder, sizeof folder, "%s/" CALIBRATION_NOTES, sets);
    snprintf(path, sizeof path, "%s/%s", folder, basename(name));
    bool forced = atomic_file_force;
    atomic_file_force = true; /* over the note before */
    bool done =
        sets_make_folder(folder, error) && atomic_file_save(path, text, strlen(text), error);
    atomic_file_force = forced;
    return done;
}

/* New boxes also take arrays away. */
static bool is_replaced(const char *sets, const json_t *value, const json_t *earlier)
{
    return json_is_string(value) ? sets_contain(sets, json_string_value(value))
                                 : earlier && !json_equal(value, earlier);
}

bool sets_note_replaced(const char *sets, struct client *client, const json_t *before,
                        struct error *error)
{
    if (!client)
        return write_note(sets, CALIBRATION_CHOSEN, "", error);
    json_t *origin = client_command(client, "configuration", error), *entry;
    bool done = origin;
    size_t i;
    json_array_foreach (json_object_get(origin, "configured"), i, entry) {
        const char *key = json_member_text(entry, "key");
        json_t *reply = done ? client_get(client, key, error) : NULL;
        done = reply &&
               (!is_replaced(sets, json_object_get(reply, "value"), json_object_get(before, key)) ||
                write_note(sets, json_member_text(entry, "note"), json_member_text(entry, "mark"),
                           error));
        json_decref(reply);
    }
    json_decref(origin);
    return done;
}
