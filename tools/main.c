#include "base/core/common.h"
#include "base/core/log.h"
#include "config/suggest.h"
#include "tools/background.h"
#include "tools/commands.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static const struct command {
    const char *name;
    bool (*run)(int argc, char **argv, struct error *error);
    const char *summary;
} commands[] = {
    {"init", command_init, "Write a first INI file for a camera and a mirror"},
    {"run", command_run, "Run the service, in the foreground"},
    {"park", command_park, "Park a mirror that a killed service left driven"},
    {"check", command_check, "Validate a configuration and its files"},
    {"check-driver", command_check_driver, "Try the drivers against the rules for plugins"},
    {"cameras", command_cameras, "List the GigE Vision, USB3 Vision and GenTL cameras"},
    {"replay", command_replay, "Run recorded frames through the loop"},
    {"ctl", command_ctl, "Show or change the running service"},
    {"calibrate", command_calibrate, "Measure a calibration and put it into use"},
    {"poke", command_poke, "Hold a test pattern on the mirror"},
    {"tune", command_tune, "Find each mode's best gain, or a predictor, in closed loop"},
    {"offsets", command_offsets, "Try modal offsets for non-common-path errors"},
    {"spots", command_spots, "Find the spots or pupils in a frame, and make boxes"},
    {"convert", command_convert, "Bring in a file made in other conventions"},
    {"pixel-map", command_pixel_map, "Make the map for a camera that scrambles its pixels"},
    {"record", command_record, "Record frames from the running service"},
    {"report", command_report, "Make one page about a folder of recordings"},
    {"web", command_web, "Serve the dashboard"},
    {"top", command_top, "Watch the loop in a terminal"},
    {"bench", command_bench, "Measure the loop's latency on this machine"},
};

static void print_usage(FILE *stream)
{
    fputs("aortc: a real-time controller for adaptive optics\n\n"
          "Usage: aortc COMMAND [options]\n\nCommands:\n",
          stream);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(stream, "  %-12s %s\n", commands[i].name, commands[i].summary);
    fputs(
        "\n`aortc COMMAND --help` says more, and `aortc --version` prints the version.\n"
        "The manual is in docs/, installed as share/doc/aortc/docs; begin with tutorials/.\n"
        "Exit status: 0 done, 1 failed while running, 2 bad usage, configuration or input file.\n",
        stream);
}

static bool refuse_command(const char *name, struct error *error)
{
    if (ctl_has_action(name))
        return error_input(error, "unknown command \"%s\"; did you mean `aortc ctl %s`?", name,
                           name);
    if (*name == '-')
        return error_input(error, "the command comes before %s; `aortc --help` lists them", name);
    struct suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        suggest_offer(&suggestion, commands[i].name);
    suggest_offer(&suggestion, "--version");
    return suggest_refuse(&suggestion, "command", "aortc", error);
}

static bool dispatch(int argc, char **argv, struct error *error)
{
    if (argc > 1 && strcmp(argv[0], "help") == 0) {
        memmove(argv, argv + 1, (argc - 1) * sizeof *argv);
        argv[argc - 1] = "--help";
    }
    const char *name = argv[0];
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(name, commands[i].name) == 0)
            return commands[i].run(argc, argv, error);
    if (strcmp(name, "--version") == 0)
        puts("aortc " AORTC_VERSION);
    else if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0)
        print_usage(stdout);
    else
        return refuse_command(name, error);
    return true;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_usage(stderr);
        return ERROR_INPUT;
    }
    if (strcmp(argv[1], "calibrate") == 0 || strcmp(argv[1], "tune") == 0 ||
        strcmp(argv[1], "run") == 0)
        background_choose_kernels(argv);
    struct error error = {.kind = ERROR_RUNTIME};
    if (!dispatch(argc - 1, argv + 1, &error) && error.kind != ERROR_NONE) {
        if (*error.text)
            log_error("%s", error.text);
        return error.kind;
    }
    if (fflush(stdout) != 0 || ferror(stdout)) {
        log_error("cannot write the output: %s", strerror(errno));
        return ERROR_RUNTIME;
    }
    return 0;
}
