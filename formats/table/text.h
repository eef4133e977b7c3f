/* The encodings and line ends of every text file that is read. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define KD_NO_TEXT "not text in UTF-8 or UTF-16; save it as one"

/* By its first two bytes: it has a byte-order mark, or opens with a character of ASCII. */
bool kd_is_utf16(const char *text, size_t size);
/* `*text` is from g_malloc, with a 0 after its `*size` bytes. They become UTF-8, or stay as they
 * are if each is a character, less any byte-order mark. False if they are no text. */
bool kd_decode_text(char **text, size_t *size);

/* The length of the line at `text`, and in `next` the start of the one after it. */
size_t kd_measure_line(char *text, char **next);
/* For g_free. Spreadsheets on Windows save the signs for micro and degree in Latin-1. */
char *kd_copy_as_utf8(const char *text, size_t length);
