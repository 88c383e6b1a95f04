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

VECTORISED static void move_rows(struct offload_transfer *transfer, float rate, struct demand held,
                                 const float *command, float *change)
{
    struct guard_span from = transfer->route.from, to = transfer->route.to;
    float share = LESSER(rate * (float)to.actuators / (float)transfer->rows_per_frame, 1);
    for (int n = 0; n < transfer->rows_per_frame; n++) {
        size_t row = (size_t)transfer->next_row * from.actuators;
        int actuator = to.first + transfer->next_row;
        float step = share * dot(transfer->gives + row, held.change + from.first, from.actuators);
        step = offload_within_reach(step, demand_at(held, actuator) - command[actuator]);
        change[actuator] += step;
        take_away(change + from.first, transfer->takes + row, step, from.actuators);
        transfer->next_row = (transfer->next_row + 1) % to.actuators;
    }
}

VECTORISED static void gather_rows(struct offload_transfer *transfer, const float *correction)
{
    struct guard_span from = transfer->route.from, to = transfer->route.to;
    double frames_per_turn = (double)to.actuators / transfer->rows_per_frame;
    for (int n = 0; n < transfer->rows_per_frame; n++) {
        const float *row = transfer->gives + (size_t)transfer->next_row * from.actuators;
        transfer->sums[transfer->next_row] +=
            frames_per_turn * dot(row, correction + from.first, from.actuators);
        transfer->next_row = (transfer->next_row + 1) % to.actuators;
    }
    transfer->frames++;
}

void offload_collect(struct offload *offload, struct guard_span mount, const float *rates,
                     float fastest, struct offload_due *due)
{
    for (struct offload_transfer *transfer = offload->transfers;
         transfer < offload->transfers + offload->count; transfer++) {
        if (transfer->route.to.first != mount.first || !transfer->frames)
            continue;
        for (int axis = 0; axis < mount.actuators; axis++) {
            float sum = (float)transfer->sums[axis];
            due->load[axis] += sum / (float)transfer->frames;
            due->step[axis] += sum * LESSER(rates[transfer->route.mirror], fastest);
            transfer->sums[axis] = 0;
        }
        due->frames = transfer->frames;
        transfer->frames = 0;
    }
}

void offload_step(struct offload *offload, const float *rates, struct law *law,
                  const float *command)
{
    memset(offload->change, 0, offload->actuators * sizeof(float));
    for (int i = 0; i < offload->count; i++) {
        struct offload_transfer *transfer = &offload->transfers[i];
        if (transfer->route.to_mount)
            gather_rows(transfer, law->core.correction);
        else if (rates[transfer->route.mirror] > 0)
            move_rows(transfer, rates[transfer->route.mirror], law_held_demand(law), command,
                      offload->change);
    }
    law_transfer(law, offload->change);
}
