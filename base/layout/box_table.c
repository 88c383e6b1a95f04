#include "base/layout/box_table.h"

#include <stdlib.h>
#include <string.h>

bool box_table(struct array *table, const struct box *boxes, size_t count, struct error *error)
{
    *table = (struct array){2, {count, 4}, calloc(4 * count + 1, sizeof(float)), PIXEL_F32};
    for (size_t i = 0; table->values && i < count; i++) {
        const float row[] = {boxes[i].x, boxes[i].y, boxes[i].width, boxes[i].height};
        memcpy(table->values + 4 * i, row, sizeof row);
    }
    return table->values || error_no_memory(error);
}
