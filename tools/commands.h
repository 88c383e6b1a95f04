/* The commands of the program. argv[0] is the command's name. Each prints its own results, and
 * main() prints the error and exits with its kind. */
#pragma once

#include "base/core/error.h"

bool command_init(int argc, char **argv, struct error *error);
bool command_run(int argc, char **argv, struct error *error);
bool command_park(int argc, char **argv, struct error *error);
bool command_check(int argc, char **argv, struct error *error);
bool command_check_driver(int argc, char **argv, struct error *error);
bool command_cameras(int argc, char **argv, struct error *error);
bool command_replay(int argc, char **argv, struct error *error);
bool command_ctl(int argc, char **argv, struct error *error);
bool command_calibrate(int argc, char **argv, struct error *error);
bool command_spots(int argc, char **argv, struct error *error);
bool command_convert(int argc, char **argv, struct error *error);
bool command_poke(int argc, char **argv, struct error *error);
bool command_tune(int argc, char **argv, struct error *error);
bool command_offsets(int argc, char **argv, struct error *error);
bool command_pixel_map(int argc, char **argv, struct error *error);
bool command_record(int argc, char **argv, struct error *error);
bool command_report(int argc, char **argv, struct error *error);
bool command_web(int argc, char **argv, struct error *error);
bool command_top(int argc, char **argv, struct error *error);
bool command_bench(int argc, char **argv, struct error *error); /* in bench/ */

bool ctl_has_action(const char *name);
