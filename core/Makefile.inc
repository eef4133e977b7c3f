lib_LTLIBRARIES = libkickdrift.la
libkickdrift_la_SOURCES = \
	core/arrays.c core/backend.c core/backend.h core/batches.c core/beam.c core/bucket.c \
	core/bucket.h core/convolution.c core/convolution.h core/coordinates.h core/describe.c \
	core/device.c core/draft.c core/draft.h core/error.c core/error.h core/fft.c core/fft.h core/host.c core/host.h \
	core/lattice.c core/lattice.h core/memory.c core/model.c core/model.h core/plan.c core/plan.h \
	core/program.h core/publish.h core/reader.c core/reader.h core/readout.c \
	core/registry.c core/registry.h core/resolution.c core/retune.c core/ring.c core/ring.h \
	core/schedule.c core/schedule.h core/schema.c core/setup.c core/stability.c core/storage.c \
	core/storage.h core/table.c core/table.h core/track.c core/tracker.c core/tracker.h \
	core/bunches.c core/companions.c core/lengths.c core/creation.c core/creation.h core/filling.c core/filling.h core/induction.c \
	core/includes.c core/keys.c core/sequence.c core/sequence.h \
	core/optics/algebra.c core/optics/algebra.h core/optics/modes.c core/optics/modes.h \
	core/optics/optics.c core/optics/probe.c core/optics/probe.h \
	core/optics/chromaticity.c core/optics/chromaticity.h core/optics/phases.c core/optics/phases.h \
	core/acceptance.c core/acceptance.h core/locate.c core/shift.c core/slip.c \
	core/matching.c core/stages.c core/survey.c core/undo.c \
	core/room.c core/room.h core/census.c core/columns.c core/ranges.c core/team.c core/team.h core/whole_beam.c \
	core/checkpoint/archive.c core/checkpoint/archive.h core/checkpoint/checkpoint.c \
	core/checkpoint/likeness.c core/checkpoint/likeness.h \
	core/beam_file.c core/beam_file.h core/cells.c core/cells.h core/labels.c core/labels.h \
	core/read_table.c core/read_table.h core/table_head.c core/table_head.h core/units.c core/units.h \
	core/head_lines.c core/head_lines.h core/head_units.c core/pace.c core/pace.h core/review.c \
	core/ahead.h core/inspection.c core/reshape.c core/steady.c core/steady.h core/values.c core/knobs.c core/checkpoint/defaults.c core/text.c core/text.h core/summary_rows.c core/summary_rows.h \
	core/unit_columns.c core/unit_columns.h \
	core/conformance/constants.c core/conformance/declarations.c core/conformance/repeats.c \
	core/conformance/symplectic.c core/conformance/trial.c core/conformance/trial.h \
	core/conformance/inverse.c core/conformance/writes.c core/conformance/cells.c \
	core/conformance/columns.c core/conformance/spectrum.c \
	core/cpu/convert.c core/cpu/convolver.c core/cpu/cpu.c core/cpu/cpu.h core/cpu/finite.c \
	core/cpu/polyphase.c core/cpu/runaways.c core/cpu/tiles.c core/runaways.c core/runaways.h \
	core/last_turn.c
libkickdrift_la_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS) $(FFTW_CFLAGS) \
	-DPLUGIN_DIR='"$(pkglibdir)"'
libkickdrift_la_CFLAGS = $(AM_CFLAGS) $(OPENMP_CFLAGS) -fvisibility=hidden -fno-trapping-math
libkickdrift_la_LIBADD = $(GLIB_LIBS) $(JANSSON_LIBS) $(FFTW_LIBS)
libkickdrift_la_LDFLAGS = -version-info 0:0:0 -no-undefined

device_sources = core/cuda/runtime.cuh core/cuda/arguments.h core/publish.h core/convolution.h \
	core/runaways.h
EXTRA_DIST += core/cuda/kernels.cu $(device_sources)

if HAVE_CUDA
libkickdrift_la_SOURCES += \
	core/cuda/compiler.c core/cuda/compiler.h core/cuda/context.c core/cuda/context.h \
	core/cuda/convolver.c core/cuda/embedded.S core/cuda/generate.c core/cuda/generate.h \
	core/cuda/gpu.c core/cuda/gpu.h core/cuda/launch.c core/cuda/libraries.c core/cuda/libraries.h \
	core/cuda/memory.c core/cuda/modules.c core/cuda/phrases.c core/cuda/phrases.h core/cuda/shape.c core/cuda/storage.c \
	core/cuda/streaming.c core/cuda/whole_beam.c
libkickdrift_la_CPPFLAGS += $(CUDA_CPPFLAGS) -DCUDA_ROOT='"$(CUDA_ROOT)"' -DCUDA_MAJOR='"$(CUDA_MAJOR)"'
CLEANFILES += core/cuda/kernels.fatbin core/cuda/runtime.txt

# Through a variable, or Automake takes this for the whole rule.
embedding_object = core/cuda/libkickdrift_la-embedded.lo
$(embedding_object): core/cuda/kernels.fatbin core/cuda/runtime.txt

core/cuda/kernels.fatbin: core/cuda/kernels.cu core/coordinates.h $(device_sources) $(all_headers)
	$(AM_V_GEN)$(MKDIR_P) core/cuda && $(NVCC) -fatbin -std=c++17 --fmad=false $(NVCC_TARGETS) \
		-DKD_DEVICE -I$(srcdir)/include -o $@ $(srcdir)/core/cuda/kernels.cu

core/cuda/runtime.txt: $(device_sources) $(all_headers)
	$(AM_V_GEN)$(MKDIR_P) core/cuda && $(CC) -E -P -w -x c -undef -nostdinc -DKD_DEVICE \
		-I$(srcdir)/include -o $@ $(srcdir)/core/cuda/runtime.cuh
else
libkickdrift_la_SOURCES += core/cuda/absent.c
endif
