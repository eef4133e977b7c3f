/* A tracker, or an ensemble, joins a team of ranks. */
#pragma once

#include "core/support/team.h"

bool kd_team_check(const kd_team *team, GError **error);
/* Each core that this rank may run on is shared equally by the host's ranks that may run on it. */
bool kd_team_share_cores(const kd_team *team, int *own, GError **error);
