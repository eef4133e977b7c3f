/* The lines above a table's numbers, and their cells. header.c finds the columns' names in
 * them, and header_units.c the factors. */
#pragma once

#include "header.h"

/* The first that will do is taken. Between numbers, a comma beside any other is decimal. */
#define KD_DELIMITERS ";\t ,"
/* Labels with blanks in them, such as "Re Z", may be set off by wider gaps. */
#define KD_LABEL_DELIMITERS ";\t, \v"
enum { KD_WIDE_GAP = '\v' };

typedef struct {
    char *text; /* a copy, less any comment sign */
    char *start;
    int64_t number;
    bool commented;
    bool is_units;
} kd_head_line;

typedef struct {
    char *copy, *cells[KD_MAX_CELLS];
    int count, all, numbers, filled;
} kd_head_row;

typedef struct {
    kd_table_head *head;
    const char *file;
    const kd_quantity *wanted;
    GArray *lines; /* up to the first that is mostly numbers, without blank ones */
    int width;     /* the cells of that last line */
    GError **error;
} kd_head_reading;

static inline void kd_head_row_clear(kd_head_row *cut)
{
    g_free(cut->copy);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kd_head_row, kd_head_row_clear)

static inline void kd_head_reading_clear(kd_head_reading *state)
{
    g_clear_pointer(&state->lines, g_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kd_head_reading, kd_head_reading_clear)

static inline kd_head_line *kd_line_at(const kd_head_reading *state, int index)
{
    return &g_array_index(state->lines, kd_head_line, index);
}

/* Fills `lines`. `*delimiter` is that of the first row of numbers, or 0 if none came. */
bool kd_head_gather(kd_head_reading *state, char *text, char *delimiter);
void kd_head_split(kd_head_row *cut, const kd_head_line *source, char delimiter);
/* The cells that name something that is wanted. */
int kd_head_count_known(const kd_head_reading *state, const kd_head_row *cut);

/* Gives each named column its factor, from its unit or from `scales`, which may be NULL. */
bool kd_head_find_factors(kd_head_reading *state, const kd_scale *scales);
