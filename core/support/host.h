/* Facts about the machine that the library runs on. */
#pragma once

#include "error.h"

#include <kickdrift/glue/abi.h>
#include <sched.h>

/* Bytes that can still be had: within the limit of a batch job's control group, if there is one;
 * and also within those of ulimit. */
double kd_host_unused_memory(void);
double kd_host_free_memory(void);
/* A figure of /proc/self/status in bytes, or 0. */
double kd_host_own_memory(const char *label);

/* Zeroed and aligned for any vector; NULL, with no abort, if the machine cannot hold it. */
void *kd_host_allocate(double bytes);
/* The same for a block of which little may ever be used: it costs only the pages that are. */
void *kd_host_allocate_lazily(double bytes);
void kd_host_free(void *memory);

/* Those that this process may run on, and how many its control group lets it keep busy. */
void kd_host_find_cores(cpu_set_t *cores);
double kd_host_core_quota(void);
/* Lets a new thread run on all of them, though OpenMP may have bound its parent to one. */
void kd_host_free_thread(void);

/* The widest that the processor has; KICKDRIFT_SIMD may name a narrower one. */
kd_instruction_set kd_host_instruction_set(void);
const char *kd_instruction_set_name(kd_instruction_set set);

/* The folder of the install's own plugins. */
char *kd_host_plugin_folder(void);
