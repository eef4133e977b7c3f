/* A checkpoint as a file: named blocks of bytes and a JSON header, under one checksum.
 * docs/files.md has the layout. */
#pragma once

#include "core/lattice/lattice.h"

#include <stdio.h>

/* The second is for a preface in HDF5, which may then be opened for writing. */
enum { KD_CHECKPOINT_FORMAT = 1, KD_CHECKPOINT_IN_HDF5 = 2 };
#define KD_ARCHIVE_SIGNATURE "kickdrift state\n"

/* Only in the second format, between the header and the trailer. */
typedef struct {
    int64_t size;      /* the trailer's checksum starts here */
    uint64_t checksum; /* CRC-32, from the end of HDF5's superblock */
} kd_archive_preface;

typedef struct {
    int64_t header_size;
    uint32_t format;
    uint32_t checksum; /* CRC-32 of all bytes before it */
    char signature[sizeof KD_ARCHIVE_SIGNATURE - 1];
} kd_archive_trailer;

/* A writer remembers its first failure until it commits, so that a team stays in step. One that is
 * all zeros writes nothing. */
typedef struct {
    const char *file;
    char *draft; /* NULL within another file */
    FILE *stream;
    int failure; /* an errno */
    uint32_t checksum;
    int64_t size;
    kd_archive_preface preface; /* zeros in the first format */
    json_t *blocks;
} kd_archive_writer;

/* `preface` is NULL, or a file whose bytes come first. */
void kd_archive_create(kd_archive_writer *writer, const char *file, const char *preface);
/* An archive within another file, from where the stream stands. The stream stays the caller's. */
void kd_archive_create_within(kd_archive_writer *writer, const char *name, FILE *stream);
void kd_archive_begin_block(kd_archive_writer *writer, const char *name, size_t size);
void kd_archive_write(kd_archive_writer *writer, const void *bytes, size_t size);
/* Puts the file in its place, whole. `header` may be NULL, for want of memory. */
bool kd_archive_commit(kd_archive_writer *writer, json_t *header, GError **error);
void kd_archive_writer_clear(kd_archive_writer *writer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kd_archive_writer, kd_archive_writer_clear)

typedef struct {
    const char *file;
    FILE *stream;
    int64_t blocks_end;
    uint32_t checksum;
    bool preface_changed;
    json_t *header;
} kd_archive;

/* Reads all of it, to check the checksum. */
bool kd_archive_open(kd_archive *archive, const char *file, GError **error);
/* The same for a stream of so many bytes, which it takes. */
bool kd_archive_open_stream(kd_archive *archive, const char *name, FILE *stream, int64_t size,
                            GError **error);
/* Where a block of that name and size starts, or -1. */
int64_t kd_archive_find(const kd_archive *archive, const char *name, size_t size, GError **error);
bool kd_archive_read(const kd_archive *archive, int64_t offset, void *bytes, size_t size,
                     GError **error);
bool kd_archive_fail_damaged(const kd_archive *archive, const char *sign, GError **error);
void kd_archive_clear(kd_archive *archive);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kd_archive, kd_archive_clear)
