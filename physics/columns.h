#pragma once

#include <kickdrift/ext/columns.h>

/* As kd_ext_columns.choose. */
bool kd_choose_columns(kd_setup *setup, const kd_chosen_column *columns, int count);
