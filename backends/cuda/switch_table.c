#include "switch_table.h"

/* Each map in a phrase is compiled once more. A pair must spare one choice in `rare`. */
typedef struct {
    int most_maps, longest, rare;
} limits;

enum { MOST_ROUNDS = 64, FEWEST_USES = 8 };

/* A stretch of stages. Those with one word have the same maps, with their constants equally spaced.
 */
typedef struct {
    int word; /* -1 if it stays alone */
    int first, length;
} token;

typedef struct {
    int words[2];
    int64_t distance; /* bytes between their constants */
    int length, count;
} pair;

static bool is_thick(const kd_stage *stage)
{
    return stage->kind == KD_STAGE_MAP && stage->element->stages->len > 2;
}

bool kd_model_is_thick(const kd_model *model)
{
    int pieces = 0;
    for (int i = 0; i < model->stage_count; i++)
        pieces += is_thick(model->stages[i]);
    return 2 * pieces > model->stage_count;
}

static int label_of(const kd_model *model, GArray *labels, int index)
{
    const kd_stage *stage = model->stages[index];
    guint label = 0;
    if (stage->kind != KD_STAGE_MAP || !kd_element_code(stage->element)->source)
        return -1;
    while (label < labels->len &&
           model->stages[g_array_index(labels, int, label)]->code != stage->code)
        label++;
    if (label == labels->len)
        g_array_append_val(labels, index);
    return (int)label;
}

static pair pair_at(const kd_table_entry *entries, const token *left)
{
    return (pair){{left[0].word, left[1].word},
                  (int64_t)entries[left[1].first].constants - entries[left[0].first].constants,
                  left[0].length + left[1].length,
                  0};
}

static guint hash_pair(const void *key)
{
    const pair *p = key;
    return ((guint)p->words[0] * 8191U + (guint)p->words[1]) * 8191U + (guint)p->distance;
}

static gboolean is_same_pair(const void *one, const void *other)
{
    const pair *a = one, *b = other;
    return a->words[0] == b->words[0] && a->words[1] == b->words[1] && a->distance == b->distance;
}

static pair commonest_pair(const kd_table_entry *entries, const token *tokens, int count,
                           int longest)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(hash_pair, is_same_pair, g_free, NULL);
    pair best = {0};
    for (int i = 0; i + 1 < count; i++) {
        const pair here = pair_at(entries, &tokens[i]);
        if (here.words[0] < 0 || here.words[1] < 0 || here.length > longest)
            continue;
        pair *known = g_hash_table_lookup(seen, &here);
        if (!known)
            g_hash_table_add(seen, known = g_memdup2(&here, sizeof here));
        if (++known->count > best.count)
            best = *known;
    }
    return best;
}

/* Returns the new number of tokens. */
static int join(const kd_table_entry *entries, token *tokens, int count, const pair *joined,
                int word)
{
    int kept = 0;
    for (int i = 0; i < count; i++, kept++) {
        const pair here = i + 1 < count ? pair_at(entries, &tokens[i]) : (pair){.words = {-1, -1}};
        tokens[kept] = tokens[i];
        if (is_same_pair(&here, joined))
            tokens[kept] = (token){word, tokens[i++].first, here.length};
    }
    return kept;
}

/* The phrases that spare the most choices for each of their maps come first. */
static void choose_phrases(kd_stage_table *table, const token *tokens, int count, limits limit)
{
    int uses[MOST_ROUNDS] = {0}, example[MOST_ROUNDS] = {0}, number[MOST_ROUNDS] = {0}, maps = 0;
    const int first_word = (int)table->labels->len;
    for (int i = count - 1; i >= 0; i--)
        if (tokens[i].length > 1) {
            uses[tokens[i].word - first_word] +=
                (tokens[i].length - 1) * limit.longest / tokens[i].length;
            example[tokens[i].word - first_word] = i;
        }
    for (int round = 0; round < MOST_ROUNDS; round++) {
        int best = 0;
        for (int k = 0; k < MOST_ROUNDS; k++)
            best = uses[k] > uses[best] ? k : best;
        const token *own = &tokens[example[best]];
        if (uses[best] >= FEWEST_USES * limit.longest / 2 &&
            maps + own->length <= limit.most_maps) {
            maps += own->length;
            number[best] = (int)g_array_append_vals(table->phrases, &own->first, 1)->len;
        }
        uses[best] = 0;
    }
    for (const token *t = tokens; t < tokens + count; t++)
        if (t->length > 1 && number[t->word - first_word] > 0) {
            table->entries[t->first].phrase = (unsigned char)number[t->word - first_word];
            table->entries[t->first].length = (unsigned char)t->length;
        }
}

/* By byte-pair encoding: the commonest two neighbours become one, again and again. */
kd_stage_table kd_stage_table_of(const kd_model *model, int batch)
{
    /* A thread with few particles waits for every branch, and has registers to spare. Thick magnets
     * need those, and the cache of instructions, for themselves. */
    const bool thick = kd_model_is_thick(model), gambles = batch <= 2 && !thick;
    const limits limit = gambles ? (limits){96, 16, 160}
                         : thick ? (limits){24, 8, 40}
                                 : (limits){48, 8, 100};
    int count = model->stage_count;
    kd_stage_table table = {g_new0(kd_table_entry, count + 1),
                            g_array_new(FALSE, FALSE, sizeof(int)),
                            g_array_new(FALSE, FALSE, sizeof(int)), gambles};
    g_autofree token *tokens = g_new0(token, count + 1);
    for (int i = 0; i < count; i++) {
        const kd_stage *stage = model->stages[i];
        const int label = label_of(model, table.labels, i);
        /* The pieces of a thick element take long to run, and to compile. A map that reads buffers
         * must not meet a particle that is lost. */
        const bool joins = !is_thick(stage) && !stage->binding.has_buffers;
        tokens[i] = (token){joins ? label : -1, i, 1};
        table.entries[i] = (kd_table_entry){stage->binding.constants, (short)label, 0, 1};
    }
    for (int round = 0; round < MOST_ROUNDS; round++) {
        const pair best = commonest_pair(table.entries, tokens, count, limit.longest);
        if (best.count < MAX(FEWEST_USES, model->stage_count / limit.rare))
            break;
        count = join(table.entries, tokens, count, &best, (int)table.labels->len + round);
    }
    choose_phrases(&table, tokens, count, limit);
    return table;
}

void kd_stage_table_clear(kd_stage_table *table)
{
    g_free(table->entries);
    g_array_unref(table->labels);
    g_array_unref(table->phrases);
}
