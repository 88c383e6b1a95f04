#include "ao/spots/spot_map.h"

#include "ao/spots/defects.h"
#include "base/core/common.h"

#include <stdlib.h>

bool spot_map_frame(struct spot_map *map, const struct image *frame,
                    struct spot_map_options options, struct error *error)
{
    *map = (struct spot_map){.pyramid = options.pyramid};
    struct image mended;
    if (!defects_fill_holes(&mended, frame))
        return error_no_memory(error);
    bool found = options.pyramid ? pupils_find(map, &mended, options.light_fraction, error)
                                 : spots_find(map, &mended, error) &&
                                       spots_place_boxes(map, frame, options, error);
    if (!found && !options.pyramid && options.single && !map->spots)
        found = spots_find_single(map, &mended, error);
    free(mended.values);
    if (found && map->box_count == 0)
        return error_runtime(error,
                             "nothing is left for a box: all that was found is at the "
                             "chip's edge or too dim; move the image, or lower --light-fraction");
    int most = options.pyramid ? 2 * MAX_SLOPES : MAX_SLOPES / 2;
    if (found && map->box_count > most)
        return error_input(error, "it needs %d boxes, and the limit is %d; crop or bin the frame",
                           map->box_count, most);
    return found;
}

void spot_map_free(struct spot_map *map)
{
    free(map->boxes);
    free(map->spots);
    *map = (struct spot_map){0};
}
