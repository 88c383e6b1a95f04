/* Lets a program end in good order when SIGINT, SIGTERM or SIGHUP tells it to end. */
#pragma once

#include "base/core/error.h"

/* A SIGHUP that nohup ignores stays ignored. A closed pipe no longer ends the program either. */
void interrupt_catch(bool second_kills);
void interrupt_catch_quit(void); /* SIGQUIT too, every time */

bool interrupt_came(void);
bool interrupt_check(struct error *error); /* fails once one has */
