/* GLib, FFTW and OpenMP end the process when an allocation fails. So the library makes sure that a
 * margin of memory is left, out of which they are served, and fails in good time if it is not. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Bytes enough that a request is looked into at once. */
enum { KD_FRESH_LOOK = 1 << 20 };

/* Whether so many bytes can be had beside the margin. Whatever grows with the input asks first. */
bool kd_has_room(double bytes);
/* The same, with an error that starts with `subject`. */
bool kd_check_room(double bytes, const char *subject, GError **error);
/* Widens the margin by what an object will ask GLib or FFTW for later; negative gives it back. */
void kd_set_aside(int64_t bytes);

/* Bytes that ulimit -v and -d leave beside the margin, or infinity. */
double kd_room_within_limits(void);
/* Whether a call's own small allocations will succeed. It makes no system call. */
bool kd_check_room_for_call(GError **error);

/* As many of these OpenMP threads as have room for their stacks, and at least 1. */
int kd_start_threads(int wanted);
/* Those asked for, or with 0 all of OpenMP's. */
int kd_host_threads(int asked);
