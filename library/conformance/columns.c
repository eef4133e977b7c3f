/* A misspelt column would be a new one, all 0 and seen by no other element. */
#include "trial.h"

#include <string.h>

/* With their names in other codes, and what else one might type for them. */
static const struct {
    const char *name, *aliases[10];
} standard[] = {{"dt", {"td", "t", "z", "zeta", "tau", "deltat", "dtime"}},
                {"dE", {"ed", "e", "dp", "delta", "deltae", "denergy", "pt", "ptau", "pzeta"}},
                {"x", {NULL}},
                {"px", {"xp", "xprime"}},
                {"y", {NULL}},
                {"py", {"yp", "yprime"}}};

/* In small letters, without underscores, and with no letter twice in a row. */
static char *bare(const char *name)
{
    GString *kept = g_string_new(NULL);
    for (; *name; name++)
        if (*name != '_' && (kept->len == 0 || g_ascii_tolower(*name) != kept->str[kept->len - 1]))
            g_string_append_c(kept, g_ascii_tolower(*name));
    return g_string_free(kept, FALSE);
}

static bool lists(const kd_code *code, const char *name)
{
    for (const kd_access *column = code->columns; column->name; column++)
        if (strcmp(column->name, name) == 0)
            return true;
    return false;
}

/* Beside the standard column, one of a like name is meant as another. One wrong letter counts only
 * after the d or p, since sx may well be a spin. */
static bool is_meant_as(const kd_code *code, const char *name, size_t k)
{
    const char *meant = standard[k].name;
    g_autofree char *own = bare(name);
    const bool slip = strlen(meant) == 2 && strlen(name) == 2 && own[0] == meant[0] &&
                      g_ascii_isalpha(name[1]) && !strchr("xyz", own[1]);
    return g_ascii_strcasecmp(name, meant) == 0 ||
           (!lists(code, meant) && (g_ascii_strcasecmp(own, meant) == 0 ||
                                    g_strv_contains(standard[k].aliases, own) || slip));
}

static bool is_standard(const char *name)
{
    for (size_t k = 0; k < G_N_ELEMENTS(standard); k++)
        if (strcmp(name, standard[k].name) == 0)
            return true;
    return false;
}

bool kd_check_columns(kd_trial *trial, GError **error)
{
    const kd_code *code = trial->plugin->code;
    if (!code)
        return kd_trial_skip(trial, "it has no kernel file");
    g_autoptr(GString) added = g_string_new(NULL);
    for (const kd_access *column = code->columns; column->name; column++) {
        if (is_standard(column->name))
            continue;
        g_autoptr(GString) meant = g_string_new(NULL);
        for (size_t k = 0; k < G_N_ELEMENTS(standard); k++)
            if (is_meant_as(code, column->name, k))
                g_string_append_printf(meant, "%s%s", meant->len ? " or " : "", standard[k].name);
        if (meant->len > 0)
            return kd_fail(error, KD_ERROR_INPUT,
                           "\"%s\" would be a new column, which starts at 0 and which no other "
                           "element sees; write %s, or give it a less similar name",
                           column->name, meant->str);
        g_string_append_printf(added, " %s", column->name);
    }
    return kd_trial_pass(trial, "it adds%s", added->len ? added->str : " none of its own");
}
