/* The INI reader and the table of keys. A file is refused with its name and a cause, or else no
 * value is lost or invented, numbers are within their ranges, and a Windows copy reads the same. */
#include "config/ini.h"
#include "config/config.h"
#include "tests/fuzz/fuzz.h"

#include <math.h>
#include <unicode/ucnv.h>

static bool on_line(const uint8_t *data, size_t size, int line, const char *text)
{
    const uint8_t *end = data + size;
    for (; line > 1 && data; line--)
        if ((data = memchr(data, '\n', end - data)))
            data++;
    expect(data);
    const uint8_t *newline = memchr(data, '\n', end - data);
    return memmem(data, (newline ? newline : end) - data, text, strlen(text));
}

static void expect_same_from_windows(const struct ini *ini, const uint8_t *data, size_t size)
{
    char *copy = malloc(2 * size + 4), *end = stpcpy(copy, "\ufeff");
    for (size_t i = 0; i < size; *end++ = data[i++])
        if (data[i] == '\n')
            *end++ = '\r';
    fuzz_write("windows.ini", copy, end - copy);
    free(copy);
    static struct ini again;
    struct error error;
    expect(ini_read(&again, "windows.ini", &error) && again.count == ini->count);
    for (size_t i = 0; i < ini->count; i++) {
        const struct ini_entry *a = &ini->entries[i], *b = &again.entries[i];
        expect(a->line == b->line && !strcmp(a->section, b->section) && !strcmp(a->key, b->key));
        expect(!*a->key || strcmp(a->value, b->value) == 0);
    }
    ini_clear(&again);
}

static void expect_within_range(const struct config *config, const struct config_key *key)
{
    char name[2 * INI_MAX_NAME + 2];
    snprintf(name, sizeof name, "%s.%s", key->section, key->name);
    const char *text = config_text(config, name);
    expect(text || !key->required);
    if (!text || key->choices || (key->type != CONFIG_INTEGER && key->type != CONFIG_NUMBER))
        return;
    double number = config_number(config, name);
    expect(number >= key->min && number <= key->max);
    expect(key->type == CONFIG_NUMBER || number == floor(number));
}

static void try_keys(void)
{
    struct error error = {0};
    struct config *config = config_read("input.ini", NULL, 0, &error);
    if (config && config_finish(config, &error))
        for (size_t i = 0; i < config_key_count; i++)
            expect_within_range(config, &config_keys[i]);
    else
        fuzz_expect_refusal(&error, "input.ini");
    config_free(config);
}

static bool is_as_unix_saves_it(const uint8_t *data, size_t size)
{
    const char *marked = ucnv_detectUnicodeSignature((const char *)data, (int32_t)size, NULL,
                                                     &(UErrorCode){U_ZERO_ERROR});
    return size && (!marked || !strcmp(marked, "UTF-8")) && !memchr(data, '\r', size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_write("input.ini", data, size);
    static struct ini ini;
    struct error error = {0};
    if (!ini_read(&ini, "input.ini", &error)) {
        fuzz_expect_refusal(&error, "input.ini");
    } else {
        if (is_as_unix_saves_it(data, size)) {
            for (const struct ini_entry *entry = ini.entries; entry < ini.entries + ini.count;
                 entry++)
                expect(!*entry->key || on_line(data, size, entry->line, entry->value));
            expect_same_from_windows(&ini, data, size);
        }
        try_keys();
    }
    ini_clear(&ini);
    return 0;
}
