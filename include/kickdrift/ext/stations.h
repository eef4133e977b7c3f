/* An extension of kd_setup, for an element that belongs to some of the RF elements. */
#ifndef KICKDRIFT_EXT_STATIONS_H
#define KICKDRIFT_EXT_STATIONS_H

#include <kickdrift/plugin.h>

#define KD_EXT_STATIONS "kickdrift.stations/1"

typedef struct kd_station {
    const char *key; /* the parameter that gives the names */
    kd_names names;  /* of RF elements; one that repeats means its nearest copy */
    double harmonic; /* which they must have; without names, all that have it are meant */
    /* The element's parameter "share": how much of their voltage it holds. NULL if it only reports
     * on that voltage. */
    const double *share;
} kd_station;

typedef struct kd_ext_stations {
    /* Comes before `watch_rf` and `use_rf_buffer`, which then speak of the named elements alone.
     * The host refuses shares of one voltage that add up to more than 1. It also wants names where
     * several elements have joined at the harmonic of several RF elements. */
    bool (*join)(kd_setup *setup, const kd_station *station);
} kd_ext_stations;

#endif
