#include "base/files/readers/reader.h"

#include "base/core/text.h"

#include <stdio.h>
#include <stdlib.h>

#define PIXELS_AT_ONCE 1024
#define MOST_SAMPLES 4

void reader_complain(struct reader *reader, const char *complaint)
{
    if (*reader->complaint)
        return;
    snprintf(reader->complaint, sizeof reader->complaint, "%s", complaint);
    text_make_ascii(reader->complaint, ' '); /* it may quote the file */
}

bool reader_refuse(struct reader *reader, const char *cause)
{
    reader_complain(reader, cause);
    return error_input(&reader->error, "truncated or damaged %s (%s); copy or save it again",
                       reader->format, reader->complaint);
}

void reader_give_up(struct reader *reader, const char *cause)
{
    reader_refuse(reader, cause);
    child_finish(PIXEL_F32, &reader->error);
}

void *reader_allocate(struct reader *reader, size_t count, size_t size)
{
    void *memory = calloc(GREATER(count, 1), GREATER(size, 1));
    if (!memory)
        reader_give_up(reader, "or there is not enough memory for it");
    return memory;
}

void reader_tell_shape(struct reader *reader, struct array array, bool by_columns)
{
    reader->array = array;
    child_tell_shape(&(struct child_report){.array = array, .by_columns = by_columns});
}

struct array reader_picture_shape(size_t pages, size_t height, size_t width,
                                  struct number_type type)
{
    return pages == 1 ? (struct array){2, {height, width}, NULL, number_format(type)}
                      : (struct array){3, {pages, height, width}, NULL, number_format(type)};
}

bool reader_tell_pixels(struct reader *reader, const void *samples, struct number_type type,
                        size_t pixels, size_t samples_each)
{
    if (samples_each > MOST_SAMPLES)
        return error_input(&reader->error, "its pixels have %zu values each; save one of them",
                           samples_each);
    float values[PIXELS_AT_ONCE * MOST_SAMPLES];
    for (size_t done = 0; done < pixels; done += PIXELS_AT_ONCE) {
        size_t part = LESSER(PIXELS_AT_ONCE, pixels - done);
        numbers_to_float(values, (const char *)samples + done * samples_each * type.bytes, type,
                         part * samples_each);
        if (!colour_reduce(values, part, samples_each, reader->channel))
            return colour_refuse(reader->members.wanted, &reader->error);
        child_tell_values(values, NUMBER_FLOAT, part);
    }
    return true;
}
