/* What the particles of an openPMD file are. */
#pragma once

#include "records.h"

/* Refuses them unless the living are all alike: the ring's species, of one weight, at one element.
 */
bool kd_check_species(kd_records *records);
