libkickdrift_la_SOURCES += \
	core/lattice/families.c \
	core/lattice/keys.c core/lattice/lattice.c core/lattice/lattice.h core/lattice/parameters.c \
	core/lattice/parameters.h core/lattice/program.h core/lattice/registry.c \
	core/lattice/registry.h core/lattice/ring.c core/lattice/ring.h core/lattice/sequence.c \
	core/lattice/sequence.h core/lattice/table_parameter.c core/lattice/table_parameter.h \
	core/lattice/uses.c core/lattice/uses.h \
	core/model/bunch_pattern.c core/model/bunch_pattern.h core/model/companions.c \
	core/model/creation.c core/model/creation.h core/model/lengths.c core/model/model.c \
	core/model/model.h core/model/physics.h core/model/runaways.c core/model/runaways.h \
	core/model/followers.c core/model/grids.c core/model/guests.c \
	core/model/services.c core/model/stages.c core/model/values.c \
	core/plan/backend.c core/plan/backend.h core/plan/coordinates.h core/plan/plan.c \
	core/plan/plan.h core/plan/publish.h core/plan/schedule.c core/plan/schedule.h \
	core/plan/steady.c core/plan/steady.h \
	core/support/convolution.c core/support/convolution.h core/support/draft.c core/support/draft.h \
	core/support/error.c core/support/error.h core/support/fft.c core/support/fft.h \
	core/support/host.c core/support/host.h core/support/install.c core/support/room.c \
	core/support/grid.h core/support/room.h core/support/team.c core/support/team.h \
	core/tracker/backwards.c core/tracker/bound_beam.c core/tracker/bunches.c core/tracker/census.c \
	core/tracker/columns.c core/tracker/inspection.c core/tracker/knobs.c core/tracker/last_turn.c \
	core/tracker/memory.c core/tracker/own_beam.c core/tracker/pace.c core/tracker/pace.h \
	core/tracker/place.c core/tracker/ranges.c core/tracker/reshape.c core/tracker/retune.c \
	core/tracker/refills.c core/tracker/tracker.h core/tracker/turn_loop.c
