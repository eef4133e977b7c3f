/* A key's values as they are typed: a,b,c or from:to:count. */
#include "members.h"

#include "formats/table/cells.h"

#include <math.h>
#include <string.h>

char *kd_spell_number(double number)
{
    const char *const formats[] = {"%.15g", "%.16g", "%.17g"};
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (g_ascii_strtod(g_ascii_formatd(text, sizeof text, formats[i], number), NULL) == number)
            break;
    return g_strdup(text);
}

static bool parse_real(const char *text, double *value)
{
    kd_cell_number number;
    const bool real =
        kd_parse_cell(text, 0, &number) && !number.has_imaginary && isfinite(number.real);
    *value = real ? number.real : NAN;
    return real;
}

char *kd_spell_value(const char *text)
{
    double number = 0;
    g_autoptr(json_t) parsed = json_loads(text, JSON_DECODE_ANY, NULL);
    if (!parsed && parse_real(text, &number))
        return kd_spell_number(number);
    return !g_ascii_strcasecmp(text, "true") || !g_ascii_strcasecmp(text, "false")
               ? g_ascii_strdown(text, -1)
               : g_strdup(text);
}

/* Only outside brackets and quotes, so that a value may be a list, a program or a formula. */
static GPtrArray *split(const char *text, char separator)
{
    GPtrArray *parts = g_ptr_array_new_with_free_func(g_free);
    int depth = 0;
    bool quoted = false;
    for (const char *start = text, *at = text;; at++) {
        if (!*at || (*at == separator && depth == 0 && !quoted)) {
            g_ptr_array_add(parts, g_strstrip(g_strndup(start, (size_t)(at - start))));
            start = at + 1;
        }
        if (!*at)
            return parts;
        if (quoted && *at == '\\' && at[1])
            at++;
        else if (*at == '"')
            quoted = !quoted;
        else if (!quoted)
            depth += (strchr("([{", *at) != NULL) - (strchr(")]}", *at) != NULL);
    }
}

/* Steps are rounded to 15 digits, so that 0.1:0.5:5 has 0.3 and not its neighbour. */
static char *spell_step(double from, double to, double step, double steps)
{
    const double value = from * ((steps - step) / steps) + to * (step / steps);
    const double scale = fmax(fabs(from), fabs(to));
    if (step == 0 || step == steps || fabs(to - from) / steps < 1e-9 * scale)
        return kd_spell_number(value);
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    const int digits = value == 0 ? 0 : 15 - (int)(floor(log10(scale)) - floor(log10(fabs(value))));
    g_autofree char *format = g_strdup_printf("%%.%de", MAX(digits - 1, 0));
    return kd_spell_number(
        digits > 0 ? g_ascii_strtod(g_ascii_formatd(text, sizeof text, format, value), NULL) : 0);
}

static GPtrArray *spell_out_range(const kd_members *members, const char *subject,
                                  const GPtrArray *parts, GError **error)
{
    double from = 0, to = 0, count = 0;
    if (parts->len != 3 || !parse_real(parts->pdata[0], &from) ||
        !parse_real(parts->pdata[1], &to) || !parse_real(parts->pdata[2], &count) ||
        count != floor(count) || (count == 1 && from != to)) {
        kd_set_error(error, KD_ERROR_INPUT,
                     "%s: a range is from:to:count, with two numbers and a whole count of at least "
                     "2, as in 1e10:3e11:30",
                     subject);
        return NULL;
    }
    if (!kd_members_check_growth(members, subject, count, error))
        return NULL;
    GPtrArray *values = g_ptr_array_new_full((guint)count, g_free);
    for (int step = 0; step < (int)count; step++)
        g_ptr_array_add(values, spell_step(from, to, step, fmax(count - 1, 1)));
    return values;
}

static bool is_range(const GPtrArray *parts)
{
    return parts->len > 1 && strspn(parts->pdata[0], "+-.0123456789") > 0;
}

static GPtrArray *read_list(const char *subject, const char *text, GError **error)
{
    g_autoptr(GPtrArray) values = split(text, ',');
    for (guint i = 0; i < values->len; i++) {
        g_autofree char *typed = values->pdata[i];
        g_autoptr(GPtrArray) parts = split(typed, ':');
        values->pdata[i] = kd_spell_value(typed);
        if (is_range(parts)) {
            kd_set_error(error, KD_ERROR_INPUT, "%s: give either a list or one range, not both",
                         subject);
            return NULL;
        }
    }
    return g_steal_pointer(&values);
}

bool kd_members_vary(kd_members *members, const char *key, const char *values, kd_error **failure)
{
    KD_ENTER(failure, false, members, key, values);
    GError **error = kd_gerror(failure);
    if (!kd_check_room(64.0 * (double)strlen(values), key, error))
        return false;
    g_autofree char *subject = g_strdup_printf("%s=%.80s", key, values);
    g_autoptr(GPtrArray) parts = split(values, ':');
    g_autoptr(GPtrArray) list = is_range(parts) && !strchr(values, ',')
                                    ? spell_out_range(members, subject, parts, error)
                                    : read_list(subject, values, error);
    return list &&
           kd_members_add_rows(members, (const char *const[]){key, NULL},
                               (const char *const *)list->pdata, *values ? list->len : 0, failure);
}
