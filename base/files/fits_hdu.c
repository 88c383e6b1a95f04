#include "base/files/fits_hdu.h"

#include "base/core/common.h"
#include "base/core/text.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define DIGITS "0123456789"
#define PLACEHOLDER_VALUES 2 /* zeros, which IDL and others put in a primary HDU */

/* What a walk through the HDUs has found. */
struct search {
    const char *member;
    int matches, last_match; /* cfitsio's number, from 1 */
    size_t last_count;       /* of that one's values */
    bool has_placeholder;
    int tables, last_table;           /* likewise */
    const char *named_columns;        /* of that one */
    struct member_list list, columns; /* for a message */
};

/* Without values unless it is an image. Only the first axes are there if it has too many. */
static struct array shape_of(fitsfile *file)
{
    int status = 0, type = ANY_HDU, bitpix, rank = 0;
    LONGLONG axes[ARRAY_MAX_RANK];
    if (fits_get_hdu_type(file, &type, &status) || type != IMAGE_HDU ||
        fits_get_img_paramll(file, ARRAY_MAX_RANK, &bitpix, &rank, axes, &status))
        return (struct array){0};
    struct array array = {.rank = LESSER(rank, ARRAY_MAX_RANK)};
    for (int axis = 0; axis < array.rank; axis++)
        array.shape[axis] = axes[array.rank - 1 - axis];
    return array;
}

bool fits_hdu_holds_image(fitsfile *file)
{
    struct array array = shape_of(file);
    return array_count(&array) > 0;
}

bool fits_hdu_has_next(const struct fits_image *image)
{
    char start[8];
    LONGLONG end = 0;
    return !fits_get_hduaddrll(image->file, NULL, NULL, &end, &(int){0}) &&
           pread(image->fd, start, sizeof start, end) == sizeof start &&
           memcmp(start, "XTENSION", sizeof start) == 0;
}

static bool is_placeholder(fitsfile *file, size_t count)
{
    double values[PLACEHOLDER_VALUES] = {0};
    return count <= PLACEHOLDER_VALUES &&
           !fits_read_img(file, TDOUBLE, 1, count, NULL, values, NULL, &(int){0}) &&
           values[0] == 0 && values[1] == 0;
}

/* "" if there is none. */
static void read_card(fitsfile *file, const char *name, char text[FLEN_VALUE])
{
    if (fits_read_key_str(file, name, text, NULL, &(int){0}))
        *text = '\0';
    text_make_ascii(text, '?');
}

static bool is_number(const char *text)
{
    return *text && !text[strspn(text, DIGITS)];
}

static bool is_named(const char *member, size_t length, int number, const char *name)
{
    return length > 0 && (strspn(member, DIGITS) == length
                              ? strtol(member, NULL, 10) == number - 1
                              : strlen(name) == length && strncasecmp(member, name, length) == 0);
}

static void consider_table(struct search *search, fitsfile *file, int number, const char *name)
{
    const char *member = search->member, *colon = strchr(member, ':');
    if (fits_table_list(file, number - 1, &search->columns) == 0)
        return;
    const char *columns = !*member || fits_table_has(file, member)                  ? member
                          : is_named(member, strlen(member), number, name)          ? ""
                          : colon && is_named(member, colon - member, number, name) ? colon + 1
                                                                                    : NULL;
    if (columns) {
        search->tables++;
        search->last_table = number;
        search->named_columns = columns;
    }
}

static void consider(struct search *search, fitsfile *file, int number)
{
    struct array array = shape_of(file);
    size_t count = array_count(&array);
    char name[FLEN_VALUE];
    read_card(file, "EXTNAME", name);
    if (number > 1 && array.rank == 0)
        consider_table(search, file, number, name);
    if (count == 0)
        return;
    if (!*name && number == 1)
        strcpy(name, "PRIMARY");
    member_list_add(&search->list, number - 1, name, &array);
    const char *member = search->member;
    if (!*member && number == 1 && is_placeholder(file, count)) {
        search->has_placeholder = true;
    } else if (!*member || is_named(member, strlen(member), number, name)) {
        search->matches++;
        search->last_match = number;
        search->last_count = count;
    }
}

static bool takes_table(const struct search *search)
{
    return search->matches == 0 && search->tables == 1 && !search->has_placeholder;
}

static bool judge(struct search *search, struct error *error)
{
    const char *member = search->member;
    struct member_list *list = &search->list;
    if (*search->columns.text)
        member_list_add(list, -1, search->columns.text, NULL);
    if (!*list->text)
        return error_input(error, "no HDU holds an image, or a table of numbers");
    if (*member && search->matches != 1)
        return member_list_refuse_name(list, member, search->matches + search->tables, error);
    /* Beside a table or an array as small, two zeros may well be a tip-tilt mirror's flat. */
    if (search->matches == 0 && search->tables > 0)
        return member_list_refuse_several(list, search->last_table - 1, error);
    if (search->matches > 1 ||
        (search->matches && search->has_placeholder && search->last_count <= PLACEHOLDER_VALUES))
        return member_list_refuse_several(list, search->last_match - 1, error);
    return true;
}

bool fits_hdu_choose(struct fits_image *image, const char *member, struct error *error)
{
    struct search search = {.member = member, .last_match = 1};
    bool first_will_do = image->is_recording || is_number(member);
    int status = 0;
    for (int number = 1; !fits_movabs_hdu(image->file, number, NULL, &status); number++) {
        consider(&search, image->file, number);
        if ((first_will_do && search.matches) || !fits_hdu_has_next(image))
            break;
    }
    bool table = takes_table(&search);
    if (!status && !table && !judge(&search, error))
        return false;
    if (fits_movabs_hdu(image->file, table ? search.last_table : search.last_match, NULL, &status))
        return fits_image_refuse(status, error);
    return !table ||
           fits_table_pick(&image->table, image->file, search.named_columns, &image->array, error);
}

/* Not fits_verify_chksum, which sums a file that has no sums, and takes any CHECKSUM for the
 * standard's. Some programs put an MD5 there, or reserve the card with zeros and never fill it. */
bool fits_hdu_verify(const struct fits_image *image, struct error *error)
{
    char of_data[FLEN_VALUE], of_all[FLEN_VALUE];
    read_card(image->file, "DATASUM", of_data);
    read_card(image->file, "CHECKSUM", of_all);
    bool reserved = strcmp(of_all, "0000000000000000") == 0;
    bool has_checksum = strlen(of_all) == 16 && !reserved;
    bool has_datasum =
        is_number(of_data + strspn(of_data, " ")) && !(reserved && strtoul(of_data, NULL, 10) == 0);
    if (!has_checksum && !has_datasum)
        return true;
    unsigned long data = 0, all = 0;
    int status = 0;
    if (fits_get_chksum(image->file, &data, &all, &status))
        return fits_image_refuse(status, error);
    const char *wrong = has_datasum && data != strtoul(of_data, NULL, 10) ? "DATASUM"
                        : has_checksum && all != 0 && all != 0xffffffff   ? "CHECKSUM"
                                                                          : NULL;
    return !wrong || error_input(error,
                                 "it has changed since its checksum was written (%s is wrong); "
                                 "copy it again, or if the change was meant, save it with new "
                                 "checksums (astropy's checksum=True)",
                                 wrong);
}
