/* A lattice's beam file, as a table: text, or openPMD through its module. */
#pragma once

#include "core/model/model.h"
#include "saved_reference.h"

kd_text_table *kd_read_beam_file(kd_model *model, saved_reference *saved, GError **error);
/* CRC-32 of the numbers that the beam takes from it. */
uint32_t kd_beam_file_checksum(const kd_model *model, const kd_text_table *table);
