#include "editing.h"

#include "parser.h"

#include <glib.h>
#include <string.h>

static char *spell(const json_t *value)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    if (json_is_string(value))
        return g_strconcat("(", json_string_value(value), ")", NULL);
    if (!json_is_number(value))
        return NULL;
    const double number = json_number_value(value);
    if (g_ascii_strtod(g_ascii_formatd(digits, sizeof digits, "%.15g", number), NULL) != number)
        g_ascii_dtostr(digits, sizeof digits, number);
    return g_strdup(digits);
}

json_t *kd_combine(const json_t *old, char operation, const json_t *operand)
{
    const double a = json_number_value(old), b = json_number_value(operand);
    if (json_is_number(old) && json_is_number(operand))
        return json_real(operation == '*' ? a * b : a + b);
    g_autofree char *left = old ? spell(old) : g_strdup(KD_DEFAULT_WORD), *right = spell(operand);
    return left && right ? json_sprintf("%s %c %s", left, operation, right) : NULL;
}

const char *kd_find_default(const char *formula)
{
    const char *first = formula ? formula + strspn(formula, "(") : "";
    return g_str_has_prefix(first, KD_DEFAULT_WORD " ") ? first : NULL;
}

static bool calls_with(const char *text, const char *function, const char *name)
{
    for (const char *at = text; (at = strstr(at, function));) {
        at += strlen(function);
        at += strspn(at, " (");
        if (g_str_has_prefix(at, name) && strchr(" ,)+-*", at[strlen(name)]))
            return true;
    }
    return false;
}

bool kd_is_seed(json_t *value, const char *name)
{
    const char *text = json_string_value(value), *key = NULL;
    json_t *member = NULL;
    bool found = text && kd_is_formula_name(name) &&
                 (calls_with(text, "gauss(", name) || calls_with(text, "uniform(", name));
    for (size_t i = 0; !found && i < json_array_size(value); i++)
        found = kd_is_seed(json_array_get(value, i), name);
    json_object_foreach(value, key, member) found = found || kd_is_seed(member, name);
    return found;
}
