/* Bytes to text, for every reader of files that people write. */
#pragma once

#include <stdio.h>

/* A stream of the file's text, in UTF-8 if a byte-order mark names another encoding; the mark is
 * kept, as U+FEFF, and damage becomes U+FFFD. Otherwise the bytes stay as they are, since a path in
 * Latin-1 must still name its file. It can be rewound. Closing it leaves `file` open.
 * NULL, with errno, on failure. */
FILE *decoder_open(FILE *file);
