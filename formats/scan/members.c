#include "members.h"

#include <string.h>
#include <zlib.h>

enum { BYTES_A_VALUE = 64, MOST_KEYS_SHOWN = 4, LONGEST_VALUE_SHOWN = 40 };

static void clear_key(void *item)
{
    kd_varied_key *key = item;
    g_free(key->name);
    g_ptr_array_unref(key->values);
    g_clear_pointer(&key->claims, g_array_unref);
}

kd_members *kd_members_new(kd_error **error)
{
    if (!kd_check_room_for_call(kd_gerror(error)))
        return NULL;
    kd_members *members = g_new0(kd_members, 1);
    members->keys = g_array_new(FALSE, FALSE, sizeof(kd_varied_key));
    members->rows = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_array_set_clear_func(members->keys, clear_key);
    return members;
}

void kd_members_free(kd_members *members)
{
    if (!members)
        return;
    g_array_unref(members->keys);
    g_array_unref(members->rows);
    g_free(members);
}

kd_members *kd_members_copy(const kd_members *members, GError **error)
{
    kd_members *copy = kd_members_new((kd_error **)error);
    for (guint i = 0; copy && i < members->keys->len; i++) {
        kd_varied_key key = *kd_members_key(members, i);
        key.name = g_strdup(key.name);
        g_ptr_array_ref(key.values);
        key.claims = key.claims ? g_array_ref(key.claims) : NULL;
        g_array_append_val(copy->keys, key);
    }
    if (copy) {
        g_array_append_vals(copy->rows, members->rows->data, members->rows->len);
        copy->count = members->count;
    }
    return copy;
}

bool kd_members_check_growth(const kd_members *members, const char *subject, double rows,
                             GError **error)
{
    const double count = rows * (double)MAX(members->count, 1);
    if (!(rows >= 1))
        return kd_fail(error, KD_ERROR_INPUT, "%s: no values, so no members; give at least one",
                       subject);
    if (count > KD_MOST_MEMBERS)
        return kd_fail(error, KD_ERROR_INPUT,
                       "%s: that makes %.15g members, and the limit is %d; give fewer values, or "
                       "split the scan",
                       subject, count, KD_MOST_MEMBERS);
    return kd_check_room(rows * BYTES_A_VALUE, subject, error);
}

static bool check_keys(const kd_members *members, const char *const *keys, GError **error)
{
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < members->keys->len; i++)
        g_hash_table_add(taken, kd_members_key(members, i)->name);
    for (; *keys; keys++) {
        if (!**keys || strchr(*keys, '/') || !g_utf8_validate(*keys, -1, NULL))
            return kd_fail(error, KD_ERROR_INPUT,
                           "cannot vary \"%s\"; give a key such as beam.intensity", *keys);
        if (!g_hash_table_add(taken, (char *)*keys))
            return kd_fail(error, KD_ERROR_INPUT, "%s is varied twice; give all its values at once",
                           *keys);
    }
    return true;
}

static bool check_values(const char *const *keys, size_t width, const char *const *values,
                         size_t count, GError **error)
{
    double bytes = 0;
    for (size_t i = 0; i < count; i++) {
        if (!values[i] || !*values[i] || !g_utf8_validate(values[i], -1, NULL))
            return kd_fail(error, KD_ERROR_INPUT,
                           "%s: its value number %zu is empty, or not UTF-8; give one",
                           keys[i % width], i / width + 1);
        bytes += (double)strlen(values[i]) + BYTES_A_VALUE;
    }
    return kd_check_room(bytes, *keys, error);
}

bool kd_members_add_rows(kd_members *members, const char *const *keys, const char *const *values,
                         int64_t rows, kd_error **failure)
{
    KD_ENTER(failure, false, members, keys, values);
    GError **error = kd_gerror(failure);
    const size_t width = g_strv_length((char **)keys);
    if (width == 0)
        return kd_fail(error, KD_ERROR_INPUT, "no key is varied; name at least one");
    if (!check_keys(members, keys, error) ||
        !kd_members_check_growth(members, *keys, (double)rows, error) ||
        !check_values(keys, width, values, width * (size_t)rows, error))
        return false;
    for (size_t k = 0; k < width; k++) {
        const kd_varied_key key = {.name = g_strdup(keys[k]),
                                   .axis = members->rows->len,
                                   .values = g_ptr_array_new_full((guint)rows, g_free)};
        for (size_t row = 0; row < (size_t)rows; row++)
            g_ptr_array_add(key.values, g_strdup(values[row * width + k]));
        g_array_append_val(members->keys, key);
    }
    g_array_append_val(members->rows, rows);
    members->count = MAX(members->count, 1) * rows;
    return true;
}

int64_t kd_members_get_count(const kd_members *members)
{
    KD_REQUIRE(NULL, 0, members);
    return members->count;
}

int64_t kd_members_get_rows(const kd_members *members, size_t axis)
{
    KD_REQUIRE(NULL, 0, members);
    return axis < members->rows->len ? g_array_index(members->rows, int64_t, axis) : 0;
}

const char *kd_members_get_key(const kd_members *members, size_t key, size_t *axis)
{
    KD_REQUIRE(NULL, NULL, members);
    if (key >= members->keys->len)
        return NULL;
    if (axis)
        *axis = kd_members_key(members, (guint)key)->axis;
    return kd_members_key(members, (guint)key)->name;
}

const char *kd_members_get_value(const kd_members *members, int64_t member, size_t key)
{
    KD_REQUIRE(NULL, NULL, members);
    if (key >= members->keys->len || member < 0 || member >= members->count)
        return NULL;
    const kd_varied_key *own = kd_members_key(members, (guint)key);
    for (size_t axis = own->axis + 1; axis < members->rows->len; axis++)
        member /= g_array_index(members->rows, int64_t, axis);
    return own->values->pdata[member % own->values->len];
}

uint32_t kd_members_checksum(const kd_members *members)
{
    uLong checksum = 0;
    for (guint k = 0; k < members->keys->len; k++) {
        const kd_varied_key *key = kd_members_key(members, k);
        checksum = crc32_z(checksum + key->axis, (const Bytef *)key->name, strlen(key->name) + 1);
        for (guint row = 0; row < key->values->len; row++)
            checksum =
                crc32_z(checksum, key->values->pdata[row], strlen(key->values->pdata[row]) + 1);
    }
    return (uint32_t)checksum;
}

char *kd_members_describe(const kd_members *members, int64_t member)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "member %" G_GINT64_FORMAT " (", member);
    for (guint k = 0; k < MIN(members->keys->len, MOST_KEYS_SHOWN); k++) {
        const char *value = kd_members_get_value(members, member, k);
        const long length = g_utf8_strlen(value, -1);
        g_autofree char *shown = g_utf8_substring(value, 0, MIN(length, LONGEST_VALUE_SHOWN));
        g_string_append_printf(text, "%s%s=%s%s", k ? ", " : "", kd_members_key(members, k)->name,
                               shown, length > LONGEST_VALUE_SHOWN ? "..." : "");
    }
    g_string_append(text, members->keys->len > MOST_KEYS_SHOWN ? ", ...)" : ")");
    return g_string_free(text, FALSE);
}

char *kd_members_blame(const kd_members *members, int64_t member, const char *message)
{
    g_autofree char *who = kd_members_describe(members, member);
    return members->keys->len > 0 ? g_strconcat(who, ": ", message, NULL) : g_strdup(message);
}
