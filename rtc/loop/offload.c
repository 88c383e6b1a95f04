#include "rtc/loop/offload.h"

#include "base/core/common.h"
#include "base/core/dot.h"

#include <string.h>

VECTORISED static void take_away(float *restrict values, const float *shape, float amount,
                                 int count)
{
    for (int i = 0; i < count; i++)
        values[i] -= amount * shape[i];
}

/* What a limit keeps from the receiver counts as given already, so it never winds up. */
static float within_reach(float step, float held_back)
{
    float left = step - held_back;
    return step > 0 ? GREATER(LESSER(left, step), 0) : LESSER(GREATER(left, step), 0);
}

VECTORISED static void move_rows(struct offload_transfer *transfer, float rate, struct demand held,
                                 const float *command, float *change)
{
    struct guard_span from = transfer->route.from, to = transfer->route.to;
    float share = LESSER(rate * (float)to.actuators / (float)transfer->rows_per_frame, 1);
    for (int n = 0; n < transfer->rows_per_frame; n++) {
        size_t row = (size_t)transfer->next_row * from.actuators;
        int actuator = to.first + transfer->next_row;
        float step = share * dot(transfer->gives + row, held.change + from.first, from.actuators);
        step = within_reach(step, demand_at(held, actuator) - command[actuator]);
        change[actuator] += step;
        take_away(change + from.first, transfer->takes + row, step, from.actuators);
        transfer->next_row = (transfer->next_row + 1) % to.actuators;
    }
}

void offload_step(struct offload *offload, const float *rates, struct law *law,
                  const float *command)
{
    memset(offload->change, 0, offload->actuators * sizeof(float));
    for (int i = 0; i < offload->count; i++) {
        struct offload_transfer *transfer = &offload->transfers[i];
        if (rates[transfer->route.mirror] > 0)
            move_rows(transfer, rates[transfer->route.mirror], law_held_demand(law), command,
                      offload->change);
    }
    law_transfer(law, offload->change);
}
