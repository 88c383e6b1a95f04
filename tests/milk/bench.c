/* Makes the streams `wfs` and `dm`. With as many slices as its argument says, it shows two spots
 * until its input ends, and prints the mirror's stream for each line of that. */
#include <ImageStreamIO/ImageStreamIO.h>

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

enum { WIDTH = 16, HEIGHT = 8 };

static void show(IMAGE *frames, uint32_t slices)
{
    uint64_t slice = (frames->md->cnt1 + 1) % slices;
    uint16_t(*pixels)[WIDTH] = (void *)(frames->array.UI16 + slice * WIDTH * HEIGHT);
    frames->md->write = 1;
    pixels[2][4] = pixels[5][10] = 100;
    frames->md->cnt1 = slice;
    ImageStreamIO_UpdateIm(frames);
}

int main(int argc, char **argv)
{
    static IMAGE frames, commands;
    uint32_t slices = argc > 1 ? strtoul(argv[1], NULL, 10) : 1;
    if (slices == 0 ||
        ImageStreamIO_createIm(&frames, "wfs", slices > 1 ? 3 : 2,
                               (uint32_t[]){WIDTH, HEIGHT, slices}, _DATATYPE_UINT16, 1, 0, 0) ||
        ImageStreamIO_createIm(&commands, "dm", 2, (uint32_t[]){3, 1}, _DATATYPE_FLOAT, 1, 0, 0))
        return 1;
    for (char line[8];; show(&frames, slices)) {
        if (poll(&(struct pollfd){.events = POLLIN}, 1, 2) == 0)
            continue;
        if (!fgets(line, sizeof line, stdin))
            return 0;
        printf("%.9g %.9g %.9g\n", commands.array.F[0], commands.array.F[1], commands.array.F[2]);
        fflush(stdout);
    }
}
