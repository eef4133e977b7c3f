#include "saved_reference.h"

#include "core/support/draft.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

#define GROUP "reference"

/* NULL if it cannot be read. */
static char *digest_of(const char *file)
{
    enum { PIECE = 1 << 16 };
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_MD5);
    g_autofree guchar *piece = g_malloc(PIECE);
    FILE *stream = fopen(file, "rbe");
    if (!stream)
        return NULL;
    while (!feof(stream) && !ferror(stream))
        g_checksum_update(sum, piece, (gssize)fread(piece, 1, PIECE, stream));
    const bool whole = !ferror(stream);
    (void)fclose(stream);
    return whole ? g_strdup(g_checksum_get_string(sum)) : NULL;
}

static int write_text(const char *file, const char *text)
{
    FILE *stream = fopen(file, "we");
    int number = stream && fputs(text, stream) >= 0 ? 0 : errno;
    if (stream && fclose(stream) != 0 && number == 0)
        number = errno;
    return number;
}

int saved_reference_write(const char *beam_file, const kd_reference *reference)
{
    g_autofree char *name = g_strconcat(beam_file, SAVED_REFERENCE_SUFFIX, NULL);
    g_autofree char *digest = digest_of(beam_file), *draft = NULL;
    if (!digest)
        return errno;
    g_autoptr(GKeyFile) keys = g_key_file_new();
    g_key_file_set_double(keys, GROUP, "momentum", reference->momentum);
    g_key_file_set_double(keys, GROUP, "mass", reference->mass);
    g_key_file_set_double(keys, GROUP, "charge", reference->charge);
    g_key_file_set_string(keys, GROUP, "md5", digest);
    g_autofree char *text = g_key_file_to_data(keys, NULL, NULL);
    /* Named as one of the beam's own drafts, so that it is cleared away with them after a kill. */
    int number = kd_draft_make(beam_file, &draft, NULL);
    if (number)
        return number;
    if ((number = write_text(draft, text)) || (number = kd_draft_sync(draft)) ||
        (number = kd_draft_rename(draft, name)))
        (void)unlink(draft);
    return number;
}

bool saved_reference_read(const char *beam_file, saved_reference *saved)
{
    g_autofree char *target = kd_follow_links(beam_file);
    g_autofree char *name = g_strconcat(target, SAVED_REFERENCE_SUFFIX, NULL);
    g_autoptr(GKeyFile) keys = g_key_file_new();
    if (!g_file_test(name, G_FILE_TEST_IS_REGULAR))
        return true;
    if (!g_key_file_load_from_file(keys, name, G_KEY_FILE_NONE, NULL))
        return false;
    g_autofree char *then = g_key_file_get_string(keys, GROUP, "md5", NULL);
    g_autofree char *now = digest_of(target);
    *saved = (saved_reference){.momentum = g_key_file_get_double(keys, GROUP, "momentum", NULL),
                               .mass = g_key_file_get_double(keys, GROUP, "mass", NULL),
                               .charge = g_key_file_get_double(keys, GROUP, "charge", NULL),
                               .is_stale = g_strcmp0(then, now) != 0};
    return saved->momentum > 0 && saved->mass > 0 && saved->charge != 0 &&
           isfinite(saved->momentum + saved->mass + saved->charge);
}
