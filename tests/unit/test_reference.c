/* The reference of keys that ends docs/reference/configuration.md is what the table of keys says.
 * Run it from the project's root. With --write it brings the page up to date. */
#include "config/value.h"
#include "tests/support/test.h"

#include <stdio.h>

#define PAGE "docs/reference/configuration.md"
#define MARK "<!-- `make reference` writes the rest of this page from config/keys.c. -->\n"

static void print_key(FILE *out, const struct config_key *key)
{
    char takes[256];
    value_describe(key, takes, sizeof takes);
    const char *without = key->required ? "required" : "", *tick = key->fallback ? "`" : "";
    fprintf(out, "| `%s` | %s%s | %s | %s%s%s | %s | %s |\n", key->name,
            key->type == CONFIG_INTEGER ? "integer: " : "", takes, key->unit ? key->unit : "", tick,
            key->fallback ? key->fallback : without, tick, key->live ? "yes" : "", key->help);
}

static void print_reference(FILE *out)
{
    for (size_t i = 0; i < config_key_count; i++) {
        if (!i || strcmp(config_keys[i].section, config_keys[i - 1].section) != 0)
            fprintf(out,
                    "\n### [%s]\n\n| Key | Takes | Unit | Default | Live | Meaning |\n"
                    "|---|---|---|---|---|---|\n",
                    config_keys[i].section);
        print_key(out, &config_keys[i]);
    }
}

/* Returns where the generated part begins. */
static char *read_page(char *page, size_t size)
{
    FILE *file = fopen(PAGE, "r");
    require(file, "cannot open " PAGE);
    page[fread(page, 1, size - 1, file)] = '\0';
    fclose(file);
    char *mark = strstr(page, MARK);
    require(mark, PAGE " has lost the line " MARK);
    return mark + strlen(MARK);
}

static void test_the_reference_is_current(void **state)
{
    static char page[1 << 17], expected[1 << 17];
    char *reference = read_page(page, sizeof page);
    bool writes = *(bool *)*state;
    FILE *out = writes ? fopen(PAGE, "w") : fmemopen(expected, sizeof expected, "w");
    require(out, "cannot write " PAGE);
    fprintf(out, "%.*s", (int)(reference - page), page);
    print_reference(out);
    assert_int_equal(fclose(out), 0);
    require(writes || strcmp(page, expected) == 0, PAGE " is stale; run `make reference`");
}

int main(int argc, char **argv)
{
    bool writes = argc > 1 && strcmp(argv[1], "--write") == 0;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(test_the_reference_is_current, &writes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
