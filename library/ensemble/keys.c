/* What only a tracker can tell of the varied keys: their units, and whether they do anything. */
#include "ensemble.h"

#include "formats/formula/variables.h"
#include "formats/table/table.h"
#include "formats/table/units.h"
#include "library/settings.h"

#include <string.h>

/* Its index, or -1. The name may go on into the variable's program. */
static int find_variable(const kd_variables *all, const char *key)
{
    g_autofree char *name =
        g_str_has_prefix(key, "variables.") ? g_strdup(strchr(key, '.') + 1) : NULL;
    for (char *end = name ? name + strcspn(name, "+*:[") : NULL; end; end = strrchr(name, '.')) {
        *end = '\0';
        const int number = GPOINTER_TO_INT(g_hash_table_lookup(all->numbers, name));
        if (number > 0)
            return number - 1;
    }
    return -1;
}

void kd_member_warn_of_unused(kd_crew *crew, const kd_members *members, int64_t member,
                              const kd_tracker *tracker)
{
    const kd_reader *reader = &tracker->model->reader;
    g_autofree bool *used = kd_find_used_variables(tracker->model);
    for (guint k = 0; k < members->keys->len; k++) {
        const char *key = kd_members_key(members, k)->name;
        const int index = find_variable(reader->variables, key);
        if (index < 0 || used[index])
            continue;
        g_autofree char *text =
            g_strdup_printf("nothing depends on %s, so varying it changes nothing; use it in a "
                            "formula, and see that no other setting replaces that formula",
                            key);
        kd_crew_post(crew, NEWS_WARNING, member, text, strlen(text) + 1, NULL, 0);
    }
}

/* The table's numbers were taken to the usual unit of their kind, which must be the key's. */
static bool check_unit(const kd_unit_claim *claim, const char *key, const char *own, GError **error)
{
    kd_factor applied, needed = {0, 1};
    const bool known = kd_convert_unit(claim->word, NULL, &applied);
    const double factor = known ? kd_factor_value(applied) : 1;
    if ((own ? kd_convert_unit(claim->word, own, &needed) : known) &&
        kd_factor_value(needed) == factor)
        return true;
    if (own || !known)
        return kd_fail_in_line(error, claim->file, claim->line,
                               "%s: cannot convert \"%.40s\" to %s; write the values in that, "
                               "with no unit",
                               key, claim->word, own ? own : "the lattice's unit");
    return kd_fail_in_line(error, claim->file, claim->line,
                           "%s has no unit of its own, so 1 %s could be 1 or %g; write the values "
                           "as the lattice takes them, with no unit",
                           key, claim->word, factor);
}

/* A variable may be of any kind. */
static bool check_mention(const kd_unit_claim *claim, const char *key, const char *own,
                          GError **error)
{
    kd_factor factor;
    return (!own && !g_str_has_prefix(key, "variables.")) ||
           !kd_convert_unit(claim->word, own, &factor) || kd_factor_value(factor) == 1 ||
           kd_fail_in_line(error, claim->file, claim->line,
                           "this line mentions %s, but the column %s has no unit; call it \"%s "
                           "[%s]\" if its values are as the lattice takes them",
                           claim->word, key, key, own ? own : "1");
}

static bool check_claim(const kd_unit_claim *claim, const char *key, const char *own,
                        const kd_variables *variables, GError **error)
{
    if (claim->kind == KD_CLAIM_UNIT)
        return check_unit(claim, key, own, error);
    if (claim->kind == KD_CLAIM_MENTION)
        return check_mention(claim, key, own, error);
    return !g_hash_table_contains(variables->numbers, claim->word) ||
           kd_fail_in_line(error, claim->file, claim->line,
                           "%s: \"%s\" could be the variable, or else a unit or a label; write "
                           "1*%s for the variable, put a unit in [brackets], or remove the row",
                           key, claim->word, claim->word);
}

bool kd_ensemble_check_units(const kd_ensemble *ensemble, const kd_tracker *tracker, GError **error)
{
    for (guint k = 0; k < ensemble->members->keys->len; k++) {
        const kd_varied_key *key = kd_members_key(ensemble->members, k);
        if (!key->claims || key->claims->len == 0)
            continue;
        const char *own = kd_study_owns(ensemble->study, key->name)
                              ? "1"
                              : kd_find_unit_of_key(tracker, key->name);
        for (guint i = 0; i < key->claims->len; i++)
            if (!check_claim(&g_array_index(key->claims, kd_unit_claim, i), key->name, own,
                             tracker->model->reader.variables, error))
                return false;
    }
    return true;
}
