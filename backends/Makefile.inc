libkickdrift_la_SOURCES += \
	backends/common/grids.h backends/common/kind.h backends/common/whole_beam.c \
	backends/cpu/bound.c backends/cpu/convert.c backends/cpu/convolver.c backends/cpu/cpu.c backends/cpu/cpu.h \
	backends/cpu/finite.c backends/cpu/grids.c backends/cpu/polyphase.c backends/cpu/pool.c backends/cpu/pool.h \
	backends/cpu/runaways.c backends/cpu/tiles.c

device_sources = backends/cuda/runtime.cuh backends/cuda/convolve.cuh backends/cuda/laps.cuh \
	backends/cuda/fourier.cuh backends/cuda/runaways.cuh backends/cuda/arguments.h core/plan/publish.h core/support/convolution.h \
	core/model/runaways.h
EXTRA_DIST += backends/cuda/kernels.cu backends/cuda/grids.cuh $(device_sources)

if HAVE_CUDA
libkickdrift_la_SOURCES += \
	backends/cuda/arguments.h backends/cuda/bound.c backends/cuda/company.c backends/cuda/company.h \
	backends/cuda/compiler.c backends/cuda/compiler.h backends/cuda/context.c backends/cuda/context.h \
	backends/cuda/convolver.c backends/cuda/convoy.c backends/cuda/convoy.h backends/cuda/cuda_kind.h \
	backends/cuda/embedded.S backends/cuda/generate.c backends/cuda/generate.h \
	backends/cuda/generate_laps.c backends/cuda/generate_segments.c \
	backends/cuda/gpu.c backends/cuda/gpu.h backends/cuda/grids.c backends/cuda/laps.c \
	backends/cuda/launch.c backends/cuda/layout.c backends/cuda/layout.h backends/cuda/libraries.c \
	backends/cuda/libraries.h backends/cuda/memory.c backends/cuda/modules.c backends/cuda/shape.c \
	backends/cuda/shape.h backends/cuda/storage.c backends/cuda/streaming.c \
	backends/cuda/switch_table.c backends/cuda/switch_table.h backends/cuda/whole_beam.c \
	backends/cuda/writer.c backends/cuda/writer.h
libkickdrift_la_CPPFLAGS += -DHAVE_CUDA $(CUDA_CPPFLAGS) -DCUDA_ROOT='"$(CUDA_ROOT)"'
CLEANFILES += backends/cuda/kernels.fatbin backends/cuda/runtime.txt

# Through a variable, or Automake takes this for the whole rule.
embedding_object = backends/cuda/libkickdrift_la-embedded.lo
$(embedding_object): backends/cuda/kernels.fatbin backends/cuda/runtime.txt

backends/cuda/kernels.fatbin: backends/cuda/kernels.cu backends/cuda/grids.cuh core/support/grid.h \
		core/plan/coordinates.h $(device_sources) $(all_headers)
	$(AM_V_GEN)$(MKDIR_P) backends/cuda && $(NVCC) -fatbin -std=c++17 --fmad=false $(NVCC_TARGETS) \
		-DKD_DEVICE -I$(srcdir) -I$(srcdir)/include -o $@ $(srcdir)/backends/cuda/kernels.cu

backends/cuda/runtime.txt: $(device_sources) $(all_headers)
	$(AM_V_GEN)$(MKDIR_P) backends/cuda && $(CC) -E -P -w -x c -undef -nostdinc -DKD_DEVICE \
		-I$(srcdir) -I$(srcdir)/include -o $@ $(srcdir)/backends/cuda/runtime.cuh
endif
