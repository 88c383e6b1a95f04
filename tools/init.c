/* aortc init */
#include "base/core/common.h"
#include "base/files/atomic_file.h"
#include "rtc/rtc.h"
#include "tools/commands.h"
#include "tools/options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static void say_what_is_next(const char *path)
{
    struct error missing;
    json_t *summary = rtc_check(&(struct rtc_options){.config_path = path}, &missing);
    if (summary)
        printf("wrote %s, which is ready for `aortc run`\n", path);
    else
        printf("wrote %s; complete the lines marked FILL IN, then run `aortc check %s`. First:\n  "
               "%s\n",
               path, path, missing.text);
    json_decref(summary);
}

bool command_init(int argc, char **argv, struct error *error)
{
    struct rtc_choices choices = {.camera = "sim", .sensor = "shack-hartmann"};
    const struct command_option options[] = {
        {"camera", "DRIVER", "sim (the default), file, udp, aravis, gentl, shm, or a plugin's path",
         .text = &choices.camera},
        {"device", "NAME", "Which aravis or gentl camera, as `aortc cameras` lists it",
         .text = &choices.device},
        {"producer", "FILE", "The .cti file of a gentl camera", .text = &choices.producer},
        {"sensor", "TYPE", "shack-hartmann (the default) or pyramid", .text = &choices.sensor},
        {"mirror", "DRIVER", "null, sim, udp, shm, mmap, alpao, bmc, or a plugin's path",
         .text = &choices.mirror},
    };
    const struct usage usage = {
        "aortc init [CONFIG] [options]",
        "Writes a commented INI file for a camera and a mirror; without CONFIG, bench.ini.\n"
        "The mirror is null unless the camera is sim. No file is overwritten and no device opened.",
        "aortc init bench.ini --camera aravis --mirror alpao",
        0,
        1,
        options,
        COUNT_OF(options)};
    struct words operands;
    if (!options_parse(&usage, argc, argv, &operands, error))
        return false;
    const char *path = operands.count ? operands.items[0] : "bench.ini";
    if (lstat(path, &(struct stat){0}) == 0)
        return error_input(error, "%s is there already; name another file", path);
    bool simulated = strcasecmp(choices.camera, "sim") == 0;
    if (simulated && strcasecmp(choices.sensor, "pyramid") == 0)
        return error_input(error, "the sim camera shows no pyramid; name another with --camera");
    if (!choices.mirror)
        choices.mirror = simulated ? "sim" : "null";
    char *text = rtc_template(&choices, error);
    bool saved = text && atomic_file_save(path, text, strlen(text), error);
    free(text);
    if (saved)
        say_what_is_next(path);
    return saved;
}
