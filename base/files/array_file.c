#include "base/files/array_file.h"

#include "base/core/common.h"
#include "base/core/log.h"
#include "base/files/array_formats.h"
#include "base/files/array_name.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct array without_colour(const struct array *array)
{
    struct array grey = *array;
    grey.shape[--grey.rank] = 0;
    return grey;
}

/* Only its values will show whether it is colour. */
static bool may_pass_as_grey(const struct array *array, const struct array_source *source)
{
    struct array grey = without_colour(array);
    return colour_is_possible(array) && source->check(&grey, &(struct error){0});
}

bool array_allocate(struct array *array, const struct array_source *source, size_t value_bytes,
                    size_t bytes_left, struct error *error)
{
    size_t count = array_count(array);
    struct shape_text shape = array_shape_text(array->rank, array->shape);
    if (count == 0)
        return error_input(error, "holds no values: its shape is %s", shape.text);
    if (source->as_frames && source->is_recording && array->rank != 3 &&
        !*source->member) /* its slopes */
        return error_input(error, "it is a recording without pixels; make one with --pixels");
    if (source->check && !source->check(array, error) && !may_pass_as_grey(array, source))
        return false;
    if (count > source->max_count)
        return error_input(error, "its shape %s is too large: the limit here is %zu values",
                           shape.text, source->max_count);
    if (count * value_bytes > bytes_left)
        return error_input(error,
                           "truncated: its shape %s needs %zu bytes and %zu are there; "
                           "copy or save it again",
                           shape.text, count * value_bytes, bytes_left);
    array->values = array_calloc(count, sizeof *array->values);
    return array->values || error_no_memory(error);
}

/* As many as fill half the machine's memory. */
static size_t most_values(void)
{
    return (size_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 2 / sizeof(float);
}

/* A recording has zeros in their place, which would pass for darkness. */
static void drop_lost_frames(struct array *frames, size_t lost)
{
    size_t size = frames->shape[1] * frames->shape[2], kept = 0;
    for (size_t i = 0; i < frames->shape[0]; i++) {
        const float *frame = frames->values + i * size;
        size_t zeros = 0;
        while (zeros < size && frame[zeros] == 0)
            zeros++;
        if (zeros < size || i - kept == lost || i == 0) /* the first is never lost */
            memmove(frames->values + kept++ * size, frame, size * sizeof *frame);
    }
    frames->shape[0] = kept;
}

/* An array that is no frame may have three differing planes for reasons of its own, unless they
 * are bytes. */
static bool settle_colour(struct array *array, const struct array_source *source,
                          struct error *error)
{
    bool chosen = source->channel != CHANNEL_NONE;
    size_t samples = array->shape[array->rank - 1];
    if (chosen && (array->rank < 3 || samples < 3 || samples > 4))
        return error_input(error, "its shape is %s, so it has no channels to choose from",
                           array_shape_text(array->rank, array->shape).text);
    if (chosen || (!source->is_recording && colour_is_likely(array))) {
        if (colour_reduce(array->values, array_count(array) / samples, samples, source->channel))
            *array = without_colour(array);
        else if (source->as_frames || array->format == PIXEL_U8)
            return colour_refuse(
                *source->member || !source->format->has_members ? source->member : "NAME", error);
    }
    return !source->check || source->check(array, error);
}

static bool read_source(struct array *array, struct array_source *source, char *member,
                        struct error *error)
{
    if (!array_recognise(source, error))
        return false;
    const struct array_format *format = source->format;
    source->channel = format == &array_text
                          ? CHANNEL_NONE
                          : colour_cut_channel(member, format->is_picture || !format->has_members);
    source->member = member;
    if (*member && !format->has_members)
        return error_input(error, "the file has one array; leave out the brackets");
    return format->read(array, source, error) &&
           (format->is_picture || settle_colour(array, source, error));
}

static bool read_file(struct array *array, const char *path, size_t max_count,
                      array_shape_check *check, bool as_frames, struct error *error)
{
    *array = (struct array){0};
    struct array_name name = array_name_split(path);
    struct array_source source;
    if (!array_source_open(&source, name.file, LESSER(max_count, most_values()), error))
        return error_prefix(error, "%s: ", path);
    source.check = check;
    source.any_size = max_count == SIZE_MAX;
    source.as_frames = as_frames;
    bool done = read_source(array, &source, name.member, error);
    fclose(source.file);
    if (!done) {
        array_free(array);
        return error_prefix(error, "%s: ", path);
    }
    if (as_frames && source.format->may_end_in_frames && array->rank == 3)
        log_warning(
            "%s is taken as %zu frames of %zu x %zu pixels. If its frames are the last axis, "
            "save permute(A, [3 1 2])",
            path, array->shape[0], array->shape[2], array->shape[1]);
    if (source.pixels_lost > 0 && array->rank == 3) {
        if (as_frames)
            drop_lost_frames(array, source.pixels_lost);
        log_warning("%s lost the pixels of %ld frames, which are %s here", path, source.pixels_lost,
                    as_frames ? "left out" : "all zeros");
    }
    return true;
}

bool array_read(struct array *array, const char *path, size_t max_count, struct error *error)
{
    return read_file(array, path, max_count, NULL, false, error);
}

bool array_read_checked(struct array *array, const char *path, size_t max_count,
                        array_shape_check *check, struct error *error)
{
    return read_file(array, path, max_count, check, false, error);
}

static bool check_frames(const struct array *array, struct error *error)
{
    int rank = array->rank;
    struct shape_text shape = array_shape_text(rank, array->shape);
    if (rank < 2 || (rank == 4 && array->shape[0] > 1 && array->shape[1] > 1))
        return error_input(
            error, "its shape is %s; give (height, width) or (frames, height, width)", shape.text);
    if (GREATER(array->shape[rank - 2], array->shape[rank - 1]) > MAX_FRAME_SIDE)
        return error_input(error, "its shape is %s, and a frame's side is at most %d pixels",
                           shape.text, MAX_FRAME_SIDE);
    return true;
}

bool array_read_frames(struct array *array, const char *path, struct error *error)
{
    if (!read_file(array, path, SIZE_MAX, check_frames, true, error))
        return false;
    size_t height = array->shape[array->rank - 2], width = array->shape[array->rank - 1];
    *array = (struct array){.rank = 3,
                            .shape = {array_count(array) / height / width, height, width},
                            .values = array->values,
                            .format = array->format};
    return true;
}
