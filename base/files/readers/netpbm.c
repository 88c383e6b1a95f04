/* PGM and its kin, through libnetpbm. Pictures that follow each other in one file are a stack. */
#include "base/files/readers/reader.h"

#include <netpbm/pam.h>

static struct reader *current; /* its handler of errors is given no context */

static void give_up(const char *cause)
{
    reader_give_up(current, cause);
}

static bool tell_row(struct reader *reader, const struct pam *page, const tuple *row)
{
    /* The library keeps a row's samples side by side. */
    return reader_tell_pixels(reader, row[0], (struct number_type){'u', sizeof(sample), false},
                              page->width, page->depth);
}

/* Counts the pages, or with `tell` gives their pixels. */
static bool read_pages(struct reader *reader, const struct pam *first, size_t *pages, bool tell)
{
    tuple *row = pnm_allocpamrow(first);
    rewind(stdin);
    for (int at_end = 0; !at_end; ++*pages) {
        struct pam page;
        pnm_readpaminit(stdin, &page, PAM_STRUCT_SIZE(tuple_type));
        if (page.width != first->width || page.height != first->height ||
            page.depth != first->depth || page.bytes_per_sample != first->bytes_per_sample)
            return error_input(&reader->error, "its pictures differ in size; save each by itself");
        if (!tell && (page.format == RPGM_FORMAT || page.format == RPPM_FORMAT))
            fseeko(stdin, (off_t)page.height * page.width * page.depth * page.bytes_per_sample,
                   SEEK_CUR);
        else
            for (int y = 0; y < page.height; y++) {
                pnm_readpamrow(&page, row);
                if (tell && !tell_row(reader, &page, row))
                    return false;
            }
        child_allow_time(0);
        pnm_nextimage(stdin, &at_end);
    }
    return true;
}

bool read_netpbm(struct reader *reader)
{
    current = reader;
    pm_init("aortc-reader", 0);
    pm_setusererrormsgfn(give_up);
    struct pam first;
    pnm_readpaminit(stdin, &first, PAM_STRUCT_SIZE(tuple_type));
    if ((size_t)first.width * first.height > 8 * reader->bytes)
        return reader_refuse(reader, "it is shorter than its header says");
    size_t pages = 0;
    if (!read_pages(reader, &first, &pages, false))
        return false;
    struct number_type type = {'u', first.bytes_per_sample, false};
    reader_tell_shape(reader, reader_picture_shape(pages, first.height, first.width, type), false);
    return read_pages(reader, &first, &pages, true);
}
