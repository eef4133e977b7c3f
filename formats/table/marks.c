#include "marks.h"

/* Where cells are set off by semicolons, points are as likely as commas to set off thousands. */
static bool check_mark(const kd_marks *marks, bool comma, const char *file, char delimiter,
                       GError **error)
{
    const kd_sighting *seen = &marks->grouped[comma];
    const kd_sighting *other =
        &(marks->decimal[!comma].line ? marks->decimal : marks->grouped)[!comma];
    if (seen->line && other->line)
        return kd_fail_in_line(error, file, seen->line,
                               "\"%s\" and \"%s\" of line %" G_GINT64_FORMAT " have different "
                               "decimal marks; use one, and no separator for thousands",
                               seen->cell, other->cell, other->line);
    return !seen->line || marks->decimal[comma].line || (!comma && delimiter != ';') ||
           kd_fail_in_line(error, file, seen->line,
                           "the mark in \"%s\" could be decimal or set off thousands, and no "
                           "other number tells; write %s0 if it is decimal, or else remove all",
                           seen->cell, seen->cell);
}

bool kd_marks_check(const kd_marks *marks, const char *file, char delimiter, GError **error)
{
    return check_mark(marks, true, file, delimiter, error) &&
           check_mark(marks, false, file, delimiter, error);
}
