/* The RF elements to which a cavity belongs. */
#pragma once

#include "core/model/model.h"

#include <kickdrift/ext/stations.h>

extern const kd_ext_stations kd_station_services;

/* Once all elements are created. */
bool kd_check_stations(kd_model *model, GError **error);
/* Warns if programs have made the shares of a voltage that it holds more than 1. */
void kd_review_shares(const kd_model *model, const kd_element *element, kd_review *ahead);
