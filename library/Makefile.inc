libkickdrift_la_SOURCES += \
	library/aperture/aperture.c library/aperture/aperture.h library/aperture/flight.c \
	library/aperture/frequency_map.c library/aperture/rays.c library/aperture/search.c \
	library/arrays.c library/arrays.h library/batches.c library/buckets.c \
	library/conformance/cells.c library/conformance/columns.c library/conformance/constants.c \
	library/conformance/declarations.c library/conformance/inverse.c library/conformance/repeats.c \
	library/conformance/spectrum.c library/conformance/symplectic.c library/conformance/trial.c \
	library/conformance/trial.h library/conformance/writes.c \
	library/describe.c library/devices.c library/devices.h library/joining.c library/joining.h \
	library/ensemble/crew.c library/ensemble/crew.h library/ensemble/ensemble.c \
	library/ensemble/ensemble.h library/ensemble/outline.c library/ensemble/placing.c \
	library/ensemble/readout.c library/ensemble/recording.c library/ensemble/residence.c \
	library/ensemble/rounds.c library/ensemble/saving.c library/ensemble/spool.c \
	library/ensemble/spool.h library/ensemble/tracking.c library/ensemble/warnings.c \
	library/ensemble/keys.c library/plugins.c library/settings.h \
	library/readout.c library/rf_design.c library/schema.c library/settings.c library/storage.c library/tracker.c
libkickdrift_la_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS) $(FFTW_CFLAGS) \
	-DPLUGIN_DIR='"$(pkglibdir)"'
libkickdrift_la_CFLAGS = $(AM_CFLAGS) $(OPENMP_CFLAGS) -fvisibility=hidden -fno-trapping-math
libkickdrift_la_LIBADD = $(GLIB_LIBS) $(JANSSON_LIBS) $(FFTW_LIBS)
# Its threads outlast a dlclose.
libkickdrift_la_LDFLAGS = -version-info 0:0:0 -no-undefined -pthread -Wl,-z,nodelete
