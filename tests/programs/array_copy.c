/* Lets the system tests compare the array readers with numpy and astropy.
 * usage: array_copy IN OUT.fits [TEXT]     The header gets the pixel format, and the text. */
#include "base/array.h"
#include "base/common.h"

#include <stdint.h>
#include <stdio.h>

int main(int count, char **arguments)
{
    if (count < 3)
        return ERROR_INPUT;
    struct array array;
    struct error error = {0};
    if (array_read(&array, arguments[1], SIZE_MAX, &error)) {
        const struct array_card cards[] = {{.name = "PIXELS", .number = array.format},
                                           {.name = "NOTE", .text = count > 3 ? arguments[3] : ""}};
        array_write(&array, arguments[2], cards, COUNT_OF(cards), &error);
        array_free(&array);
    }
    if (error.kind != ERROR_NONE)
        fprintf(stderr, "%s\n", error.text);
    return error.kind;
}
