/* A fresh, empty working folder for each test: list it as scratch_test(name). */
#pragma once

#include <stddef.h>

#define scratch_test(name) cmocka_unit_test_setup_teardown(name, scratch_enter, scratch_leave)

int scratch_enter(void **state);
int scratch_leave(void **state);

void scratch_write(const char *name, const void *content, size_t bytes);
void scratch_assert_content(const char *name, const char *expected);

/* Hidden ones too. */
int scratch_count_files(void);

/* As on a full disk, no file can grow beyond this until the test ends. */
void scratch_limit_bytes(size_t bytes);
