#include "rtc/parameters/replaced.h"

#include "base/core/json.h"
#include "base/files/array_name.h"
#include "base/files/calibration.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

struct mark {
    char text[16];
};

/* Several INI files may share one folder of sets. */
static bool note_path(const struct config *config, const char *key, char path[PATH_MAX])
{
    return snprintf(path, PATH_MAX, "%s/" CALIBRATION_NOTES "/%s:%s",
                    config_text(config, "service.calibration"), basename(config_path(config)),
                    key) < PATH_MAX;
}

static uLong add_text(uLong sum, const char *text)
{
    return text ? crc32(sum, (const Bytef *)text, strlen(text) + 1) : sum;
}

static uLong add_file(uLong sum, const char *path)
{
    struct array_name name = array_name_split(path);
    struct stat about;
    FILE *file =
        stat(name.file, &about) == 0 && S_ISREG(about.st_mode) ? fopen(name.file, "rbe") : NULL;
    Bytef block[1 << 16];
    for (size_t bytes; file && (bytes = fread(block, 1, sizeof block, file));)
        sum = crc32(sum, block, bytes);
    if (file)
        fclose(file);
    return sum;
}

static uLong add_drawing(uLong sum, const struct config *config, const char *section)
{
    size_t count;
    const struct config_key *keys = config_all_keys(config, &count);
    for (const struct config_key *key = keys; key < keys + count; key++)
        if (!strcmp(key->section, section) &&
            (!strncmp(key->name, "grid", 4) || !strncmp(key->name, "pupil", 5)))
            sum = add_text(sum, config_in_file(config, CONFIG_KEY(section, key->name)));
    return sum;
}

/* Of the content rather than the date, so that a copy of the bench's folder has the same. */
static struct mark mark_of(const struct config *config, const char *name, bool drawn)
{
    const struct config_key *key = config_find(config, name, &(struct error){0});
    uLong sum = add_text(0, config_in_file(config, name));
    if (drawn)
        sum = add_drawing(sum, config, key->section);
    else if (key->type == CONFIG_ARRAY)
        sum = add_file(sum, config_text(config, name));
    struct mark mark;
    snprintf(mark.text, sizeof mark.text, "%08lx", sum);
    return mark;
}

static bool note_holds(const char *path, struct mark mark)
{
    struct mark noted = {{0}};
    FILE *file = fopen(path, "re");
    bool holds =
        file && fgets(noted.text, sizeof noted.text, file) && !strcmp(noted.text, mark.text);
    if (file)
        fclose(file);
    return holds;
}

/* In seconds; -infinity for a file that is not there. */
static double changed_at(const char *path)
{
    struct stat about;
    return path && stat(array_name_split(path).file, &about) == 0
               ? (double)about.st_mtim.tv_sec + 1e-9 * (double)about.st_mtim.tv_nsec
               : -INFINITY;
}

/* `use --folder` knows no INI file, and leaves only its time. */
static double chosen_at(const struct config *config)
{
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s/" CALIBRATION_NOTES "/" CALIBRATION_CHOSEN,
                    config_text(config, "service.calibration")) < PATH_MAX
               ? changed_at(path)
               : -INFINITY;
}

void replaced_forget(const struct setup *setup, const char *key)
{
    char note[PATH_MAX];
    if (setup->serves && note_path(setup->config, key, note))
        unlink(note);
}

bool replaced_by_set(struct setup *setup, const char *key, bool drawn)
{
    const struct config *config = setup->config;
    char note[PATH_MAX];
    if (!(drawn || config_in_file(config, key)) || !note_path(config, key, note))
        return false; /* --set is a choice for this very start */
    struct mark mark = mark_of(config, key, drawn);
    if (setup->configured)
        json_array_append_new(setup->configured,
                              json_pack("{sssoss}", "key", key, "note",
                                        json_from_text(basename(note)), "mark", mark.text));
    if (note_holds(note, mark))
        return true;
    replaced_forget(setup, key);
    bool is_array = config_find(config, key, &(struct error){0})->type == CONFIG_ARRAY;
    return is_array && chosen_at(config) > fmax(changed_at(config_path(config)),
                                                changed_at(config_text(config, key)));
}

bool replaced_is_older(const struct setup *setup, const char *key, const char *in_set)
{
    const char *path = config_text(setup->config, key);
    return path && changed_at(path) < fmax(changed_at(in_set), chosen_at(setup->config));
}
