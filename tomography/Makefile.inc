libkickdrift_la_SOURCES += \
	tomography/codes.c tomography/codes.h \
	tomography/cpu.c tomography/engine.h tomography/figures.c tomography/grid.c tomography/grid.h \
	tomography/iterate.c tomography/lines.c tomography/lines.h tomography/machine.c \
	tomography/machine.h tomography/map.h tomography/particles.c tomography/shot.c \
	tomography/shot.h tomography/table.c tomography/tomograph.c tomography/tomograph.h \
	tomography/polarity.c tomography/polarity.h tomography/tomoscope.c
libkickdrift_la_CPPFLAGS += $(ZLIB_CFLAGS)
libkickdrift_la_LIBADD += $(ZLIB_LIBS)
pkginclude_HEADERS += include/kickdrift/tomography.h
EXTRA_DIST += tomography/cuda/kernels.cu

if HAVE_CUDA
libkickdrift_la_SOURCES += tomography/cuda/embedded.S tomography/cuda/gpu.c
CLEANFILES += tomography/cuda/kernels.fatbin

tomography_embedding_object = tomography/cuda/libkickdrift_la-embedded.lo
$(tomography_embedding_object): tomography/cuda/kernels.fatbin

tomography/cuda/kernels.fatbin: tomography/cuda/kernels.cu tomography/map.h $(dialect_headers)
	$(AM_V_GEN)$(MKDIR_P) tomography/cuda && $(NVCC) -fatbin -std=c++17 --fmad=false $(NVCC_TARGETS) \
		-DKD_DEVICE -I$(srcdir) -I$(srcdir)/include -o $@ $(srcdir)/tomography/cuda/kernels.cu
else
libkickdrift_la_SOURCES += tomography/cuda/absent.c
endif
