/* The lines of a text file that hold its table of numbers: no comments, blank lines or titles. */
#pragma once

#include "base/core/error.h"

#include <stdio.h>

struct text_lines {
    FILE *file;    /* decoded */
    char *text;    /* the current line, without its ending; the caller may change it */
    size_t room;   /* for characters in `text` */
    size_t number; /* its place in the file, from 1 */
    bool begun;    /* the titles are past */
    bool failed;   /* `error` says why text_lines_next() stopped */
    struct error *error;
    bool has_shape;   /* a comment above the table begins "# shape (" */
    size_t variables; /* as Octave heads them */
    size_t names;     /* in the last title, if it has the look of column names */
    char corner;      /* the separator after its first cell, if only that one is empty */
    bool names_index; /* that title names a column as pandas does a former index */
};

bool text_lines_open(struct text_lines *lines, FILE *file, struct error *error);
void text_lines_rewind(struct text_lines *lines);

/* False at the end, and after a failure. */
bool text_lines_next(struct text_lines *lines);

/* Before that, the lines that may name the columns: comments, titles and pandas' ",0,1,2". */
bool text_lines_next_heading(struct text_lines *lines);

/* Leaves the file open. */
void text_lines_close(struct text_lines *lines);
