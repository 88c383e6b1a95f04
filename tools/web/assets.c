#include "tools/web/assets.h"

#include "base/core/common.h"
#include "base/core/log.h"

#include <stdlib.h>
#include <string.h>

#define SCRIPT "text/javascript; charset=utf-8"
#define NO_CHARTS "the charts need Chart.js 3 or later: `sudo apt install libjs-chart.js`"

#define EACH_FILE(DO)                                                                              \
    DO(index, html, "text/html; charset=utf-8")                                                    \
    DO(style, css, "text/css; charset=utf-8")                                                      \
    DO(icon, svg, "image/svg+xml")                                                                 \
    DO(api, js, SCRIPT)                                                                            \
    DO(charts, js, SCRIPT)                                                                         \
    DO(colours, js, SCRIPT)                                                                        \
    DO(dom, js, SCRIPT)                                                                            \
    DO(events, js, SCRIPT)                                                                         \
    DO(files, js, SCRIPT)                                                                          \
    DO(header, js, SCRIPT)                                                                         \
    DO(keys, js, SCRIPT)                                                                           \
    DO(main, js, SCRIPT)                                                                           \
    DO(pictures, js, SCRIPT)                                                                       \
    DO(plot, js, SCRIPT)                                                                           \
    DO(registration, js, SCRIPT)                                                                   \
    DO(sky, js, SCRIPT)                                                                            \
    DO(supervisor, js, SCRIPT)                                                                     \
    DO(sensors, js, SCRIPT)                                                                        \
    DO(jobs, js, SCRIPT)                                                                           \
    DO(view, js, SCRIPT)

#define EMBED(name, ending, type)                                                                  \
    __asm__(".pushsection .rodata\n"                                                               \
            "page_" #name ": .incbin \"tools/web/page/" #name "." #ending "\"\n"                   \
            ".byte 0\n.popsection");                                                               \
    extern const char page_##name[] __attribute__((visibility("hidden")));
#define ROW(name, ending, type) {"/" #name "." #ending, type, page_##name},

EACH_FILE(EMBED)

static const struct {
    const char *path, *type, *text;
} assets[] = {EACH_FILE(ROW)};

/* Debian's name for the browser's build changed with version 4. */
static FILE *open_library(void)
{
    const char *own = getenv("AORTC_CHART_JS");
    if (own)
        return fopen(own, "re");
    FILE *file = fopen("/usr/share/javascript/chart.js/chart.umd.js", "re");
    return file ? file : fopen("/usr/share/javascript/chart.js/chart.min.js", "re");
}

void assets_check(void)
{
    FILE *file = open_library();
    if (file)
        fclose(file);
    else
        log_warning(NO_CHARTS);
}

static bool send_library(struct exchange *exchange)
{
    FILE *file = open_library();
    char *text = NULL;
    ssize_t length = file ? getdelim(&text, &(size_t){0}, '\0', file) : -1;
    bool queued = length > 0 ? http_send(exchange, SCRIPT, text, length)
                             : http_refuse(exchange, HTTP_NOT_FOUND, NO_CHARTS);
    free(text);
    if (file)
        fclose(file);
    return queued;
}

bool assets_send(struct exchange *exchange, const char *path)
{
    if (strcmp(path, "/chart.js") == 0)
        return send_library(exchange);
    for (size_t i = 0; i < COUNT_OF(assets); i++)
        if (strcmp(assets[i].path, strcmp(path, "/") == 0 ? "/index.html" : path) == 0)
            return http_send(exchange, assets[i].type, assets[i].text, strlen(assets[i].text));
    return http_refuse(exchange, HTTP_NOT_FOUND, "there is no such page");
}
