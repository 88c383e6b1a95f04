#include "rtc/loop/fault_source.h"

#include <stdio.h>
#include <string.h>

static unsigned blame_cameras(const struct joined *joined, struct trip trip)
{
    if (trip.kind == TRIP_CAMERA_SILENT || trip.kind == TRIP_DAMAGED)
        return joined_missing(joined);
    return trip.kind == TRIP_CAMERA_RETURNED ? joined_returned(joined) : 0;
}

static void keep_words(struct fault_source *source, const char *words)
{
    size_t length = strnlen(words, sizeof source->words - 1);
    for (size_t i = 0; i <= length; i++)
        source->words[i] = i < length ? words[i] : '\0';
}

void fault_source_note(struct fault_source *source, struct trip trip, const struct guard *guard)
{
    keep_words(source, trip.kind == TRIP_SEND ? guard_explain(guard) : "");
    source->cameras = source->joined ? blame_cameras(source->joined, trip) : 0;
    source->mirrors = trip.kind == TRIP_SEND         ? guard_failing(guard)
                      : trip.kind == TRIP_SATURATION ? 1U << guard_saturation(guard).mirror
                                                     : 0;
}

/* A device that has no other of its kind needs no name. */
static void add_names(struct error *named, const char *const *sections, int count, unsigned bits)
{
    const char *after = ": ";
    for (int i = count - 1; sections[1] && i >= 0; i--)
        if (bits >> i & 1) {
            error_format_prefix(named, "[%s]%s", sections[i], after);
            after = ", ";
        }
}

void fault_source_name(const struct fault_source *source, char *text, size_t size)
{
    struct error named;
    char words[sizeof source->words];
    for (size_t i = 0; i < sizeof words; i++)
        words[i] = source->words[i];
    error_format(&named, ERROR_RUNTIME, "%s%s%s", text, *words ? ": " : "", words);
    add_names(&named, source->sections.cameras, MAX_CAMERAS, source->cameras);
    add_names(&named, source->sections.mirrors, MAX_MIRRORS, source->mirrors);
    snprintf(text, size, "%.*s", (int)size - 1, named.text);
}
