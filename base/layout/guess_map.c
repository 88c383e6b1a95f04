/* Where the actuators of a mirror without a map probably lie: row by row, on a square grid. */
#include "base/layout/system_layout.h"

#include <math.h>

/* Twice the distance from the grid's middle, squared, which is a whole number. */
static int distance(int side, int cell)
{
    int x = 2 * (cell % side) - (side - 1), y = 2 * (cell / side) - (side - 1);
    return x * x + y * y;
}

static int count_within(int side, int reach)
{
    int count = 0;
    for (int cell = 0; cell < side * side; cell++)
        count += distance(side, cell) <= reach;
    return count;
}

/* Of the smallest disc that holds so many cells. */
static int reach_for(int side, int count)
{
    int low = 0, high = distance(side, 0);
    while (low < high) {
        int middle = (low + high) / 2;
        if (count_within(side, middle) >= count)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Makers fill a square, perhaps without its four corners (140 on 12), or a disc that is a little
 * wider than its grid (97 on 11, 1377 on 41). If no disc has the count, one is left unfinished. */
static int choose_side(int count)
{
    int least = (int)ceil(sqrt(count)), round = (int)ceil(sqrt(count / M_PI_4));
    if (least * least == count || least * least == count + 4)
        return least;
    for (int side = round; side >= least; side--)
        if (count_within(side, reach_for(side, count)) == count)
            return side;
    return round;
}

void layout_guess_map(struct layout_mirror *mirror)
{
    int side = choose_side(mirror->actuators), reach = reach_for(side, mirror->actuators);
    for (int cell = 0, i = 0; i < mirror->actuators; cell++)
        if (distance(side, cell) <= reach)
            mirror->cells[i++] = cell;
    mirror->columns = side;
    mirror->rows = mirror->cells[mirror->actuators - 1] / side + 1;
    mirror->guessed = true;
}
