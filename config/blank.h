/* Blanks, including the invisible ones that come with text pasted from a web page or a PDF. */
#pragma once

#include <stddef.h>

/* The bytes of the blank that `text` begins with, or 0. */
size_t blank_length(const char *text);

char *blank_skip(char *text);

/* Cuts those at the end off, and returns what follows those at the start. */
char *blank_trim(char *text);
