#include "tests/support/contract.h"

#include "tests/support/rig.h"
#include "tests/support/test.h"

#define MAX_CASES 96

int contract_run(const char *title, const struct engine_spec *spec, enum contract_extent extent,
                 const struct contract_case *own_cases)
{
    const struct contract_case *lists[] = {
        contract_shapes, contract_jobs, contract_values, contract_sensors, contract_sides,
        own_cases,       NULL};
    struct CMUnitTest tests[MAX_CASES];
    size_t count = 0;
    for (size_t i = 0; lists[i]; i++)
        for (const struct contract_case *one = lists[i]; one->name; one++) {
            require(count < MAX_CASES, "raise MAX_CASES");
            if (one->extent <= extent)
                tests[count++] = (struct CMUnitTest){one->name, one->run, rig_set_up, rig_tear_down,
                                                     (void *)spec};
        }
    print_message("Engine contract: %s\n", title);
    return _cmocka_run_group_tests(title, tests, count, NULL, NULL);
}
