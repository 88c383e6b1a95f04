#include "tests/support/scratch.h"

#include "tests/support/test.h"

#include <dirent.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

static char folder[32];
static struct rlimit usual_limit;

int scratch_enter(void **state)
{
    (void)state;
    snprintf(folder, sizeof folder, "/tmp/aortc-test-XXXXXX");
    return getrlimit(RLIMIT_FSIZE, &usual_limit) || !mkdtemp(folder) || chdir(folder);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

int scratch_leave(void **state)
{
    (void)state;
    return setrlimit(RLIMIT_FSIZE, &usual_limit) || chdir("/") ||
           nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

void scratch_write(const char *name, const void *content, size_t bytes)
{
    FILE *file = fopen(name, "wb");
    require(file, "cannot create %s", name);
    size_t written = fwrite(content, 1, bytes, file);
    assert_int_equal(fclose(file), 0);
    assert_int_equal(written, bytes);
}

void scratch_assert_content(const char *name, const char *expected)
{
    FILE *file = fopen(name, "rb");
    require(file, "cannot open %s", name);
    char content[256];
    content[fread(content, 1, sizeof content - 1, file)] = '\0';
    fclose(file);
    assert_string_equal(content, expected);
}

int scratch_count_files(void)
{
    DIR *listing = opendir(".");
    require(listing, "cannot list the folder");
    int count = 0;
    while (readdir(listing))
        count++;
    closedir(listing);
    return count - 2;
}

void scratch_limit_bytes(size_t bytes)
{
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, usual_limit.rlim_max}), 0);
}
