libkickdrift_la_SOURCES += \
	physics/columns.c physics/columns.h physics/extremes.c physics/lookahead.h physics/variables.c \
	physics/matching/induced_voltage.c physics/matching/matching.c physics/matching/matching.h \
	physics/matching/stability.c physics/matching/steady_state.c \
	physics/optics/algebra.c physics/optics/algebra.h physics/optics/chromaticity.c \
	physics/optics/chromaticity.h physics/optics/modes.c physics/optics/modes.h \
	physics/optics/optics.c physics/optics/phases.c physics/optics/phases.h physics/optics/probe.c \
	physics/optics/probe.h physics/optics/tunes.c physics/optics/tunes.h \
	physics/optics/equilibrium.c physics/optics/equilibrium.h physics/radiation.c \
	physics/optics/sampling.c physics/optics/sampling.h physics/optics/service.c \
	physics/optics/scattering.c physics/optics/scattering.h \
	physics/physics.c physics/physics.h physics/premises.c physics/premises.h physics/review.c \
	physics/rf/acceptance.c physics/rf/acceptance.h physics/rf/bucket.c physics/rf/bucket.h \
	physics/rf/lost_buckets.c physics/rf/shift.c physics/rf/slip.c physics/rf/systems.c \
	physics/rf/stations.c physics/rf/stations.h physics/rf/walk.c \
	physics/optics/envelope.c physics/optics/envelope.h \
	physics/single_precision.c physics/spread.c
