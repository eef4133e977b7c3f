/* A lattice's beam file, as a table: text, or openPMD through its module. */
#pragma once

#include "model.h"

kd_text_table *kd_read_beam_file(kd_model *model, GError **error);
