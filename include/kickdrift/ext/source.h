/* An extension of kd_plugin, by which a source says what its wake is made of.
 *
 * A source needs none of this: its wake or impedance is then integrated as a function of unknown
 * shape. What it tells here is taken exactly, and faster. Any member may be 0.
 */
#ifndef KICKDRIFT_EXT_SOURCE_H
#define KICKDRIFT_EXT_SOURCE_H

#include <kickdrift/plugin.h>

#define KD_EXT_SOURCE "kickdrift.source/1"

/* A table that is linear between its rows, and 0 outside them. */
typedef struct kd_rows {
    int64_t count;      /* 0 for a part that the source lacks */
    const double *at;   /* increasing times; or frequencies, for a source with only an impedance */
    const double *wake; /* NULL for an impedance, whose function gives the values */
    double at_unit, wake_unit; /* what one of each is in SI units */
} kd_rows;

typedef struct kd_ext_source {
    /* Every part is a sum of modes: their number, and unless NULL themselves. */
    int64_t (*modes)(const void *self, kd_wake_part part, kd_mode *modes);
    kd_rows (*rows)(const void *self, kd_wake_part part);
    /* Its transverse wakes are those of turn 0, and grow in proportion to the beam's speed. */
    bool follows_speed;
    /* Whether its `modes` follow programs. Their number must then be the same in every turn. */
    bool (*moves)(const void *self);
} kd_ext_source;

/* An element that gives anything but NULL for this name reads the modes of such sources anew in
 * every turn. In any other element they are refused. */
#define KD_EXT_MOVING_SOURCES "kickdrift.moving_sources/1"

#endif
