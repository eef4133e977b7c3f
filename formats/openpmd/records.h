/* Finds the particles in an openPMD file, and reads their records. */
#pragma once

#include "conventions.h"
#include "request.h"

#include <hdf5.h>

typedef struct {
    kd_openpmd_request *request;
    hid_t file, species;
    int64_t count;
    GPtrArray *arrays; /* that have been made, and not handed on */
    char *name;        /* of the species' group */
    double clock;      /* s, the time of the iteration */
    const double *status;
    int64_t first_alive;
} kd_records;

static inline bool kd_records_is_alive(const kd_records *records, int64_t i)
{
    return !records->status || records->status[i] == KD_OPENPMD_ALIVE;
}

/* After a failure, which is noted in the request, these do nothing and return NULL or false. */
bool kd_records_open(kd_records *records, kd_openpmd_request *request);
void kd_records_close(kd_records *records);
bool kd_records_fail(kd_records *records, const char *format, ...) G_GNUC_PRINTF(2, 3);

bool kd_records_has(const kd_records *records, const char *path);
/* The names of the records. */
GStrv kd_records_list(kd_records *records);
/* An attribute of the species, or NULL. */
char *kd_records_get_text(const kd_records *records, const char *name);

/* An attribute of a record, or with "." of the species; `fallback` if there is none. */
double kd_records_get_number(const kd_records *records, const char *path, const char *name,
                             double fallback);
/* Refuses a record whose unitDimension opens with other powers of length, mass and time. */
bool kd_records_check_dimension(kd_records *records, const char *path, const double powers[3]);

/* A zero for each particle. */
double *kd_records_new_array(kd_records *records);
/* A component for one real particle, in multiples of `unit`, which is in SI; NULL, with no failure,
 * if there is none. */
double *kd_records_read(kd_records *records, const char *path, double unit);
