/* aortc report: one page about a night. */
#include "base/core/common.h"
#include "base/files/atomic_file.h"
#include "tools/commands.h"
#include "tools/options.h"
#include "tools/report/page.h"

#include <inttypes.h>
#include <stdlib.h>

static bool save_page(const struct timeline *timeline, const json_t *summary, const char *folder,
                      const char *path, struct error *error)
{
    char *text = NULL;
    size_t bytes = 0;
    FILE *file = summary ? open_memstream(&text, &bytes) : NULL;
    if (!file)
        return error_no_memory(error);
    page_write(file, timeline, summary, folder);
    bool whole = !ferror(file);
    bool done = fclose(file) == 0 && whole ? atomic_file_save(path, text, bytes, error)
                                           : error_no_memory(error);
    free(text);
    return done;
}

static bool report(const struct timeline *timeline, const char *folder, const char *path, bool json,
                   struct error *error)
{
    json_t *summary = page_summary(timeline);
    json_object_set_new(summary, "file", json_from_text(path));
    bool done = save_page(timeline, summary, folder, path, error);
    if (done && json)
        json_print(summary);
    else if (done)
        printf("wrote %s, on %" PRIu64 " frames and %zu events\n", path, timeline->frames,
               json_array_size(timeline->events));
    json_decref(summary);
    return done;
}

bool command_report(int argc, char **argv, struct error *error)
{
    const char *path = NULL;
    bool json = false;
    const struct command_option options[] = {
        {"out", "FILE.html", "The page to write (default: FOLDER/report.html)", .text = &path},
        option_force(),
        option_json(&json)};
    const struct usage usage = {"aortc report FOLDER [options]",
                                "Makes one page of a folder of recordings: seeing, Strehl, "
                                "residuals, light, latency and the\n"
                                "events, on one time line. The folder may still be growing.",
                                "aortc report night --out night.html",
                                1,
                                1,
                                options,
                                COUNT_OF(options)};
    struct words operands;
    if (!options_parse(&usage, argc, argv, &operands, error))
        return false;
    const char *folder = operands.items[0];
    char beside[PATH_MAX + sizeof "/report.html"];
    snprintf(beside, sizeof beside, "%s/report.html", folder);
    path = path ? path : beside;
    struct timeline timeline = {0};
    bool done = atomic_file_check(path, error) && timeline_read(&timeline, folder, error) &&
                report(&timeline, folder, path, json, error);
    timeline_free(&timeline);
    return done;
}
