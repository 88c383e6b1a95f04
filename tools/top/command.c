/* aortc top: the dashboard's essentials in a terminal. */
#include "tools/commands.h"
#include "tools/options.h"
#include "tools/top/screen.h"

#if __has_include(<curses.h>)

#include <ctype.h>
#include <curses.h>
#include <locale.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#define UPDATE_MS 200
#define ESCAPE 27
#define MOST_KEYS 4096 /* at once */

static void look(struct top *top)
{
    top->online = monitor_refresh(&top->monitor, &top->absence);
    if (top->online)
        timing_update(&top->timing, &top->monitor);
    sky_page_note(&top->sky, top->online ? top->monitor.status : NULL);
    if (top->online && top->shows_sky)
        sky_page_take_spectrum(&top->sky, &top->monitor);
    top->has_frame =
        top->online && !top->timing.stale && frame_summary_take(&top->summary, &top->monitor);
    if (!top->has_frame) {
        top->residual_count = 0;
        return;
    }
    frame_summary_take_pixels(&top->summary, &top->monitor);
    memmove(top->residuals + 1, top->residuals, sizeof top->residuals - sizeof *top->residuals);
    top->residuals[0] = top->summary.residuals[0];
    top->residual_count = LESSER(top->residual_count + 1, TOP_HISTORY);
}

/* On a connection of its own, which waits for as long as the service needs. */
static void request(struct top *top, json_t *message)
{
    struct client *client = client_connect(top->monitor.socket_path, &top->refusal);
    if (client)
        json_decref(client_request(client, message, &top->refusal));
    else
        json_decref(message);
    client_close(client);
    monitor_expire(&top->monitor);
}

static void type(struct top *top, int key)
{
    size_t length = strlen(top->typed);
    bool enters = key == '\n' || key == KEY_ENTER;
    if (enters && length)
        request(top,
                json_pack("{ssssss}", "command", "set", "key", top->asking, "value", top->typed));
    if (enters || key == ESCAPE)
        top->asking = NULL;
    else if (key == KEY_BACKSPACE || key == '\b' || key == '\177')
        top->typed[length - (length > 0)] = '\0';
    else if (isascii(key) && isprint(key) && length + 1 < sizeof top->typed)
        top->typed[length] = (char)key;
}

/* Capitals, so that a stray key moves no mirror. */
static void press(struct top *top, int key)
{
    static const char *const commands[] = {"open", "close", "hold", "park", "reset"};
    top->refusal.kind = ERROR_NONE;
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (key == toupper(*commands[i]))
            request(top, json_pack("{ss}", "command", commands[i]));
    top->shows_sky ^= key == 's';
    top->asking = key == 'G' ? "control.gain" : key == 'L' ? "control.leak" : NULL;
    memset(top->typed, 0, sizeof top->typed);
}

static bool hung_up(void)
{
    struct pollfd input = {.fd = STDIN_FILENO};
    return poll(&input, 1, 0) > 0;
}

/* Waits for one update's time, and gives all the keys that have come by then. */
static int read_keys(int keys[MOST_KEYS])
{
    int count = 0;
    timeout(UPDATE_MS);
    for (int key; count < MOST_KEYS && (key = getch()) != ERR; timeout(0))
        if (key != KEY_RESIZE)
            keys[count++] = key;
    if (count == MOST_KEYS)
        flushinp();
    return count;
}

/* Pasted text has capitals too, and so has what a terminal sends for keys such as F1 or Ctrl+Right.
 * So a state's key must come alone or repeated, and that of a value first. False to quit. */
static bool take_keys(struct top *top)
{
    int keys[MOST_KEYS], count = read_keys(keys);
    bool alone = true;
    for (int i = 1; i < count; i++)
        alone &= keys[i] == keys[0];
    for (int i = 0; i < count; i++) {
        if (top->asking)
            type(top, keys[i]);
        else if (keys[i] == 'q')
            return false;
        else if (i == 0 && (alone || keys[i] == 'G' || keys[i] == 'L'))
            press(top, keys[i]);
    }
    return true;
}

static void watch(struct top *top)
{
    do {
        look(top);
        screen_draw(top);
    } while (take_keys(top) && !hung_up());
}

static bool show(const char *socket_path, struct error *error)
{
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return error_input(error, "top needs a terminal; a script can use `aortc ctl status`");
    setlocale(LC_CTYPE, "");
    SCREEN *screen = newterm(NULL, stdout, stdin);
    if (!screen)
        return error_input(error, "this kind of terminal is unknown; try TERM=xterm");
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    set_escdelay(50);
    screen_choose_colours();
    affinity_lower_priority(SCHED_OTHER);
    struct top top = {.monitor.socket_path = socket_path};
    watch(&top);
    monitor_close(&top.monitor);
    frame_summary_free(&top.summary);
    projection_free(&top.sky.projection);
    endwin();
    delscreen(screen);
    return true;
}

#else

static bool show(const char *socket_path, struct error *error)
{
    (void)socket_path;
    return error_runtime(error, "this aortc was built without ncurses; install libncurses-dev, "
                                "then `make clean all`");
}

#endif

bool command_top(int argc, char **argv, struct error *error)
{
    const char *socket_path = NULL;
    const struct command_option options[] = {option_socket(&socket_path)};
    const struct usage usage = {
        "aortc top [options]",
        "Shows the state, the counts, the latency, the residual, the light and the mirror, five\n"
        "times a second. It waits for a service that is not there.\n\n"
        "Keys: O open, C close, H hold, P park, R reset, G gain, L leak (all capitals), s the\n"
        "sky and the tasks, q quit.",
        "aortc top",
        0,
        0,
        options,
        COUNT_OF(options)};
    struct words operands;
    return options_parse(&usage, argc, argv, &operands, error) && show(socket_path, error);
}
