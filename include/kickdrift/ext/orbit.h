/* The reference orbit through an element, which a plugin that misaligns it must know. */
#ifndef KICKDRIFT_EXT_ORBIT_H
#define KICKDRIFT_EXT_ORBIT_H

#include <kickdrift/plugin.h>

typedef struct kd_orbit {
    double length;    /* m */
    double angle;     /* rad by which it turns towards -x */
    double curvature; /* 1/m; for a thin element, that of the magnet that it stands for */
} kd_orbit;

/* An extension of kd_plugin, for an element that turns the reference. */
#define KD_EXT_BENDING "kickdrift.bending/1"

typedef struct kd_ext_bending {
    kd_orbit (*orbit)(const void *self); /* it is asked after `create` */
} kd_ext_bending;

/* An extension of kd_setup, for a plugin that `wraps`. */
#define KD_EXT_WRAPPED "kickdrift.wrapped/1"

typedef struct kd_ext_wrapped {
    /* Through the element that it wraps; all 0 if it stands alone. */
    kd_orbit (*orbit)(kd_setup *setup);
} kd_ext_wrapped;

#endif
