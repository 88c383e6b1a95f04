/* Who may ask. */
#pragma once

#include "tools/options.h"
#include "tools/web/http.h"

#define GATE_TOKEN_BYTES 16

struct gate {
    struct words hosts; /* by which the server may be called, besides the names of loopback */
    char token[2 * GATE_TOKEN_BYTES + 1];
    char metrics_token[256]; /* outlasts a restart, and opens nothing else; "" for none */
};

bool gate_make_token(struct gate *gate, struct error *error);
bool gate_read_metrics_token(struct gate *gate, const char *path, struct error *error);

/* Why a request that another site's page may have made is refused, or NULL. */
const char *gate_objection(const struct gate *gate, const struct exchange *exchange);

/* A token comes as "Authorization: Bearer TOKEN", or in a link as "token=TOKEN". */
bool gate_shows(const struct exchange *exchange, const char *token);
