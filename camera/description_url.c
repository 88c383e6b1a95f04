#include "camera/description_url.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Returns what follows ";NUMBER", or NULL. */
static const char *read_field(const char *text, uint64_t *number)
{
    if (!text || *text != ';')
        return NULL;
    text += 1 + strspn(text + 1, " ");
    char *end;
    *number = strtoull(text, &end, 16);
    return isxdigit((unsigned char)*text) ? end + strspn(end, " ") : NULL;
}

static bool read_local(struct description_url *url, const char *text)
{
    const char *end = read_field(read_field(strchr(text, ';'), &url->address), &url->length);
    return end && (!*end || *end == '?') && url->length > 0 &&
           url->length <= DESCRIPTION_MOST_BYTES;
}

static bool read_path(char path[PATH_MAX], const char *text)
{
    while (text[0] == '/' && text[1] == '/')
        text++;
    size_t length = 0;
    for (; *text && *text != '?' && length < PATH_MAX - 1; length++) {
        bool escaped =
            *text == '%' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2]);
        path[length] = (char)(escaped ? strtol((char[]){text[1], text[2], '\0'}, NULL, 16) : *text);
        text += escaped ? 3 : 1;
    }
    return (!*text || *text == '?') && length > 0 && strlen(path) == length;
}

bool description_url_read(struct description_url *url, const char *text)
{
    memset(url, 0, sizeof *url);
    if (strncasecmp(text, "local:", strlen("local:")) == 0)
        return read_local(url, text);
    return strncasecmp(text, "file:", strlen("file:")) == 0 &&
           read_path(url->path, text + strlen("file:"));
}
