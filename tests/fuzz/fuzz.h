/* What the libFuzzer targets share. scripts/fuzz runs each in a scratch folder of its own. */
#pragma once

#include "base/core/error.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define expect(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))

static inline _Noreturn void fuzz_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: expected %s\n", file, line, condition);
    abort();
}

static inline void fuzz_write(const char *name, const void *content, size_t bytes)
{
    remove(name); /* some file systems flush a file that is truncated */
    FILE *file = fopen(name, "wbe");
    expect(file && fwrite(content, 1, bytes, file) == bytes && fclose(file) == 0);
}

/* It is the input's fault, the file is named, and a cause follows. */
static inline void fuzz_expect_refusal(const struct error *error, const char *name)
{
    if (error->kind != ERROR_INPUT)
        fprintf(stderr, "%s\n", error->text);
    expect(error->kind == ERROR_INPUT);
    expect(strncmp(error->text, name, strlen(name)) == 0 && error->text[strlen(name)] == ':');
    expect(strlen(error->text) > strlen(name) + 10);
}
