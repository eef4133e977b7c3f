/* Which columns of a table of members are keys, and their units. */
#include "table.h"

#include "figures.h"
#include "formats/table/labels.h"
#include "formats/table/units.h"

#include <string.h>

static bool is_among(const char *label, const char *const *words)
{
    while (*words && g_ascii_strcasecmp(label, *words) != 0)
        words++;
    return *words != NULL;
}

/* Remarks, and the index of a data frame. Any other label may be a misspelt key. */
static bool is_remark(const char *label)
{
    return is_among(label, (const char *const[]){"", "member", "comment", "comments", "note",
                                                 "notes", "remark", "remarks", "description",
                                                 "name", "label", "index", "Unnamed: 0", NULL});
}

static bool is_figure(const char *label)
{
    bool known = is_among(label, aperture_figures);
    for (size_t i = 0; i < FIGURES; i++)
        known |= g_ascii_strcasecmp(label, scan_figures[i].name) == 0;
    return known;
}

/* Elsewhere a column such as "momentum" is meant as a key. */
static bool is_saved_table(char **labels)
{
    bool saved = false;
    for (; *labels; labels++)
        saved |= is_among(*labels, (const char *const[]){"alive", "aperture_min", "sigma_dt",
                                                         "turns_done", NULL});
    return saved;
}

static bool looks_like_key(const char *label)
{
    kd_cell_number number;
    return is_among(label, (const char *const[]){"turns", "delta", NULL}) ||
           (strchr(label, '.') && !strpbrk(label, " \t,;=") && !g_str_has_suffix(label, ".") &&
            !kd_parse_cell(label, 0, &number));
}

/* Neither normal[1] nor shift_s ends in a unit. */
static kd_key_column read_label(const char *label)
{
    g_autofree char *name = g_strdup(label);
    const char *unit = kd_label_cut_unit(name), *cut = label + strlen(name);
    if (unit &&
        (*cut == '_' || looks_like_key(unit) ||
         (*cut == '[' && cut[-1] != ' ' && !unit[strspn(unit, "0123456789")])) &&
        !(*cut == '[' && strcmp(unit, "turns") == 0))
        unit = NULL;
    const char *key = unit ? g_strchomp(name) : label;
    return looks_like_key(key) ? (kd_key_column){.key = g_strdup(key),
                                                 .unit = unit && *unit ? g_strdup(unit) : NULL,
                                                 .claims = kd_claims_new()}
                               : (kd_key_column){0};
}

static void clear_column(void *item)
{
    kd_key_column *column = item;
    g_free(column->key);
    g_free(column->unit);
    g_clear_pointer(&column->claims, g_array_unref);
}

GArray *kd_read_key_columns(const char *line, char *delimiter, char **stray)
{
    for (const char *trial = "\t;, "; *trial; trial++) {
        g_autofree char *copy = g_strdup(line + strspn(line, "#!% "));
        kd_cut_comment(copy);
        g_autofree char **labels = kd_list_cells(copy, *trial);
        g_autoptr(GArray) columns = g_array_new(FALSE, FALSE, sizeof(kd_key_column));
        g_array_set_clear_func(columns, clear_column);
        const bool saved = is_saved_table(labels);
        const char *other = NULL;
        bool has_key = false;
        guint filled = 0;
        for (char **label = labels; *label; label++) {
            const kd_key_column column = read_label(*label);
            g_array_append_val(columns, column);
            has_key |= column.key != NULL;
            filled = **label ? columns->len : filled;
            if (!column.key && !other && !is_remark(*label) && !(saved && is_figure(*label)))
                other = *label;
        }
        if (has_key && other && !*stray && *trial != ' ')
            *stray = g_strdup(other);
        if (has_key && !other) {
            *delimiter = *trial;
            return g_array_set_size(g_steal_pointer(&columns), filled);
        }
    }
    return NULL;
}

bool kd_take_unit_row(GArray *columns, char *const *cells, const char *file, int64_t line)
{
    bool any = false, may_be_formulas = true;
    for (guint i = 0; i < columns->len; i++) {
        const kd_key_column *column = kd_key_column_at(columns, i);
        g_autofree char *unit = column->key ? kd_cell_get_unit(cells[i]) : NULL;
        kd_factor factor;
        if (column->key && *cells[i] &&
            (!unit || !kd_convert_unit(unit, NULL, &factor) ||
             (column->unit && strcmp(column->unit, unit) != 0)))
            return false;
        any |= unit && !g_ascii_isdigit(*unit);
        may_be_formulas &= !column->key || g_ascii_isalnum(*cells[i]);
    }
    for (guint i = 0; any && i < columns->len; i++) {
        kd_key_column *column = kd_key_column_at(columns, i);
        if (column->key && may_be_formulas && g_ascii_isalpha(*cells[i]))
            kd_claim_unit(column->claims, KD_CLAIM_NO_VARIABLE, cells[i], file, line);
        if (column->key && !column->unit && (column->unit = kd_cell_get_unit(cells[i])))
            kd_claim_unit(column->claims, KD_CLAIM_UNIT, column->unit, file, line);
    }
    return any;
}

static void clear_claim(void *item)
{
    g_free(((kd_unit_claim *)item)->word);
    g_free(((kd_unit_claim *)item)->file);
}

GArray *kd_claims_new(void)
{
    GArray *claims = g_array_new(FALSE, FALSE, sizeof(kd_unit_claim));
    g_array_set_clear_func(claims, clear_claim);
    return claims;
}

void kd_claim_unit(GArray *claims, kd_claim_kind kind, const char *word, const char *file,
                   int64_t line)
{
    for (guint i = 0; i < claims->len; i++) {
        const kd_unit_claim *known = &g_array_index(claims, kd_unit_claim, i);
        if (known->kind == kind && strcmp(known->word, word) == 0)
            return;
    }
    g_array_append_vals(claims, &(kd_unit_claim){kind, g_strdup(word), g_strdup(file), line}, 1);
}
