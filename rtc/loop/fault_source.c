#include "rtc/loop/fault_source.h"

#include <stdio.h>
#include <string.h>

static unsigned blame_cameras(const struct joined *joined, struct trip trip)
{
    if (trip.kind == TRIP_CAMERA_SILENT || trip.kind == TRIP_DAMAGED)
        return joined_missing(joined);
    return trip.kind == TRIP_CAMERA_RETURNED ? joined_returned(joined) : 0;
}

static void keep_words(struct culprits *culprits, const char *words)
{
    size_t length = strnlen(words, sizeof culprits->words - 1);
    for (size_t i = 0; i <= length; i++)
        culprits->words[i] = i < length ? words[i] : '\0';
}

void culprits_note(struct culprits *culprits, struct trip trip, const struct guard *guard)
{
    keep_words(culprits, trip.kind == TRIP_SEND ? guard_explain(guard) : "");
    culprits->cameras = culprits->joined ? blame_cameras(culprits->joined, trip) : 0;
    culprits->mirrors = trip.kind == TRIP_SEND         ? guard_failing(guard)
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

void culprits_name(const struct culprits *culprits, char *text, size_t size)
{
    struct error named;
    char words[sizeof culprits->words];
    for (size_t i = 0; i < sizeof words; i++)
        words[i] = culprits->words[i];
    error_format(&named, ERROR_RUNTIME, "%s%s%s", text, *words ? ": " : "", words);
    add_names(&named, culprits->sections.cameras, MAX_CAMERAS, culprits->cameras);
    add_names(&named, culprits->sections.mirrors, MAX_MIRRORS, culprits->mirrors);
    snprintf(text, size, "%.*s", (int)size - 1, named.text);
}
