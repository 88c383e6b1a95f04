#include "base/files/array_name.h"

#include <string.h>
#include <sys/stat.h>

struct array_name array_name_split(const char *path)
{
    struct array_name name = {0};
    const char *bracket = strrchr(path, '[');
    size_t file = strlen(path), member = bracket ? strlen(bracket + 1) : 0;
    if (member > 1 && member <= sizeof name.member && bracket > path && bracket[member] == ']' &&
        lstat(path, &(struct stat){0}) != 0) {
        memcpy(name.member, bracket + 1, member - 1);
        file = bracket - path;
    }
    if (file < sizeof name.file) /* cut short, it might name another */
        memcpy(name.file, path, file);
    return name;
}
