#include "tools/web/gate.h"

#include "base/core/common.h"

#include <string.h>
#include <sys/random.h>

#define BEARER "Bearer "
#define SHORTEST_TOKEN 16
#define MAKE_TOKEN "`openssl rand -hex 16 >FILE` makes a token"

bool gate_make_token(struct gate *gate, struct error *error)
{
    unsigned char secret[GATE_TOKEN_BYTES];
    if (getrandom(secret, sizeof secret, 0) != sizeof secret)
        return error_runtime(error, "cannot make a token: %m");
    for (size_t i = 0; i < sizeof secret; i++)
        snprintf(gate->token + 2 * i, 3, "%02x", secret[i]);
    return true;
}

/* Like Prometheus, which reads the same file, it ignores the space around the token. */
bool gate_read_metrics_token(struct gate *gate, const char *path, struct error *error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return error_input(error, "cannot read %s: %m; " MAKE_TOKEN, path);
    char more;
    bool alone = fscanf(file, " %255[!-~] %c", gate->metrics_token, &more) == 1;
    fclose(file);
    return (alone && strlen(gate->metrics_token) >= SHORTEST_TOKEN) ||
           error_input(error, "%s must hold one word of %d to 255 ASCII characters; " MAKE_TOKEN,
                       path, SHORTEST_TOKEN);
}

/* With any port, since a tunnel's may differ from ours. */
static bool names(const char *host, const char *name)
{
    size_t length = strlen(name);
    if (strncasecmp(host, name, length) != 0)
        return false;
    const char *rest = host + length;
    return !*rest || (*rest == ':' && !rest[1 + strspn(rest + 1, "0123456789")]);
}

/* Another site can make its own name lead here, and its pages would then count as ours. */
static bool knows_host(const struct gate *gate, const char *host)
{
    bool known = names(host, "localhost") || names(host, "127.0.0.1") || names(host, "[::1]");
    for (size_t i = 0; i < gate->hosts.count; i++)
        known |= names(host, gate->hosts.items[i]);
    return known;
}

static bool is_origin_of(const char *origin, const char *host)
{
    static const char *const schemes[] = {"http://", "https://"}; /* the second, behind a proxy */
    for (size_t i = 0; i < COUNT_OF(schemes); i++)
        if (strncmp(origin, schemes[i], strlen(schemes[i])) == 0)
            return strcasecmp(origin + strlen(schemes[i]), host) == 0;
    return false;
}

const char *gate_objection(const struct gate *gate, const struct exchange *exchange)
{
    const char *host = http_header(exchange, "Host");
    const char *origin = http_header(exchange, "Origin");
    if (!host || !knows_host(gate, host))
        return "the Host header is not a name of this server; use localhost, or start it with "
               "`aortc web --host NAME`";
    return origin && !is_origin_of(origin, host) ? "the request comes from another site's page"
                                                 : NULL;
}

/* In the same time wherever they differ. */
static bool is_token(const char *token, const char *text)
{
    if (!*token || strlen(text) != strlen(token))
        return false;
    volatile unsigned difference = 0;
    for (size_t i = 0; text[i]; i++)
        difference |= (unsigned char)(text[i] ^ token[i]);
    return !difference;
}

bool gate_shows(const struct exchange *exchange, const char *token)
{
    const char *header = http_header(exchange, "Authorization");
    if (header && strncasecmp(header, BEARER, strlen(BEARER)) == 0)
        return is_token(token, header + strlen(BEARER));
    return is_token(token, http_query(exchange, "token"));
}
