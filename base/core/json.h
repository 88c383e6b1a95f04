/* What jansson leaves to its users. */
#pragma once

#include "base/core/error.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

/* Short of memory, jansson leaves out members and even characters, and says nothing. Between these
 * two, all of the thread's allocations fail once one has, and the second then returns false. */
void json_watch_begin(void);
bool json_watch_end(void);

/* The same for one value, which it returns if that is whole, or else releases. */
json_t *json_watch_finish(json_t *value, struct error *error);

/* A string from any bytes: those that are not UTF-8 become U+FFFD. NULL gives null. */
json_t *json_from_text(const char *text);

/* Null for a NaN or an infinity, which JSON cannot hold. */
json_t *json_from_number(double number);

/* A list of such. */
json_t *json_from_numbers(const double *numbers, size_t count);

/* An object's member as text, or "" if it is not a string. */
const char *json_member_text(const json_t *object, const char *name);

/* An object's member as a number, or 0 if it is not one. */
double json_member_number(const json_t *object, const char *name);

/* One line on standard output. */
void json_print(const json_t *value);

/* One line to a socket, raising no SIGPIPE. Returns 0 or an errno. */
int json_send(int socket, const json_t *value);

/* Likewise, for the bytes that a line has announced. */
int json_send_bytes(int socket, const void *bytes, size_t length);

#define JSON_LINE_MAX ((size_t)1 << 20) /* bytes; a poke of the largest mirror needs under half */
