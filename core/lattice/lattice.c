/* The lattice as a JSON document: parsing it and writing it. */
#include "lattice.h"

#include <string.h>

void kd_lattice_free(kd_lattice *lattice)
{
    if (!lattice)
        return;
    json_decref(lattice->root);
    json_decref(lattice->defaults);
    g_free(lattice->file);
    g_ptr_array_unref(lattice->included);
    g_free(lattice);
}

kd_lattice *kd_lattice_copy(const kd_lattice *lattice)
{
    json_t *root = json_deep_copy(lattice->root);
    if (!root || !kd_has_room(KD_FRESH_LOOK)) {
        json_decref(root);
        return NULL;
    }
    const kd_lattice copy = {root, g_strdup(lattice->file), g_ptr_array_ref(lattice->included),
                             json_incref(lattice->defaults)};
    return g_memdup2(&copy, sizeof copy);
}

char *kd_path_beside(const char *file, const char *path)
{
    g_autofree char *folder = g_path_get_dirname(file);
    return g_path_is_absolute(path) || strcmp(folder, ".") == 0
               ? g_strdup(path)
               : g_build_filename(folder, path, NULL);
}

typedef struct {
    const char *text;
    size_t size, done;
    bool cramped;
} feed;

/* Jansson may misread a token that it has no memory for, so the text ends before that happens. */
static size_t give_text(void *buffer, size_t room, void *user)
{
    enum { STRIDE = 16 << 10, MOST_GROWTH = 100 }; /* bytes of a tree for one of text, as in {}, */
    feed *source = user;
    const size_t size = MIN(source->size - source->done, room), end = source->done + size;
    /* A single string may be as long as all the text so far, and is held three times. */
    if (end / STRIDE != source->done / STRIDE)
        source->cramped = !kd_has_room(MOST_GROWTH * STRIDE + 3.0 * (double)end);
    memcpy(buffer, source->text + source->done, size);
    source->done = end;
    return source->cramped ? 0 : size;
}

json_t *kd_parse_json(const char *text, size_t size, size_t flags, json_error_t *fault,
                      bool *cramped)
{
    feed source = {.text = text, .size = size};
    json_t *value = json_load_callback(give_text, &source, flags, fault);
    *cramped = source.cramped ||
               (!value && (!fault->text[0] || json_error_code(fault) == json_error_out_of_memory));
    if (*cramped)
        json_decref(value);
    return *cramped ? NULL : value;
}
