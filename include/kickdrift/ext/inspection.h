/* An extension of kd_plugin, by which an element looks at a buffer during the run, to warn of what
 * only the beam can show. */
#ifndef KICKDRIFT_EXT_INSPECTION_H
#define KICKDRIFT_EXT_INSPECTION_H

#include <kickdrift/plugin.h>

#define KD_EXT_INSPECTION "kickdrift.inspection/1"

typedef struct kd_ext_inspection {
    /* One that the element has added or uses, or NULL for no inspection. */
    const kd_buffer *(*buffer)(const void *self);
    /* Gets a copy of it when the host has waited for the device anyway: soon after the start, and
     * then ever more rarely. After a warning the element is left alone. */
    void (*inspect)(const void *self, const void *contents, kd_review *review);
} kd_ext_inspection;

#endif
