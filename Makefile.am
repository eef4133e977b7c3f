ACLOCAL_AMFLAGS = -I m4
AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir) -I$(srcdir)/include $(OLD_SYMBOLS) $(GLIB_CFLAGS)
# No contraction, even on the host: the constants of a turn must be the same on every machine.
AM_CFLAGS = -std=gnu11 -ffp-contract=off -fno-math-errno $(WARNINGS) $(WERROR)

public_headers = \
	include/kickdrift/kickdrift.h include/kickdrift/reference.h \
	include/kickdrift/plugin.h include/kickdrift/kernel.h
abi_headers = \
	include/kickdrift/plugin/buffers.h include/kickdrift/plugin/parameters.h \
	include/kickdrift/plugin/physics.h include/kickdrift/plugin/setup.h \
	include/kickdrift/plugin/table.h
dialect_headers = \
	include/kickdrift/kernel/types.h include/kickdrift/kernel/grid.h include/kickdrift/kernel/math.h \
	include/kickdrift/kernel/motion.h include/kickdrift/kernel/random.h \
	include/kickdrift/kernel/special.h
glue_headers = \
	include/kickdrift/glue/abi.h include/kickdrift/glue/accumulator.h \
	include/kickdrift/glue/code.h include/kickdrift/glue/device.cuh \
	include/kickdrift/glue/knots.h include/kickdrift/glue/loops.h include/kickdrift/glue/stages.h
extension_headers = \
	include/kickdrift/ext/buckets.h include/kickdrift/ext/columns.h include/kickdrift/ext/defaults.h \
	include/kickdrift/ext/formulas.h include/kickdrift/ext/variables.h \
	include/kickdrift/ext/grids.h include/kickdrift/ext/guests.h include/kickdrift/ext/radiation.h \
	include/kickdrift/ext/inspection.h include/kickdrift/ext/orbit.h include/kickdrift/ext/ramp.h \
	include/kickdrift/ext/optics.h include/kickdrift/ext/scattering.h include/kickdrift/ext/envelope.h \
	include/kickdrift/ext/premises.h include/kickdrift/ext/stations.h \
	include/kickdrift/ext/memory.h include/kickdrift/ext/slip.h include/kickdrift/ext/source.h \
	include/kickdrift/ext/cleanup.h include/kickdrift/ext/steady.h include/kickdrift/ext/subject.h
all_headers = $(public_headers) $(abi_headers) $(extension_headers) $(dialect_headers) $(glue_headers)
dialectdir = $(pkgincludedir)/kernel
gluedir = $(pkgincludedir)/glue
pkginclude_HEADERS = $(public_headers) include/kickdrift/mpi.h
abidir = $(pkgincludedir)/plugin
abi_HEADERS = $(abi_headers)
extdir = $(pkgincludedir)/ext
ext_HEADERS = $(extension_headers)
dialect_HEADERS = $(dialect_headers)
glue_HEADERS = $(glue_headers)

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = kickdrift.pc

latticedir = $(pkgdatadir)/lattices
dist_lattice_DATA = $(wildcard $(srcdir)/lattices/*.*)
exampledir = $(pkgdatadir)/examples
dist_example_DATA = $(wildcard $(srcdir)/examples/*.*)

manualdir = $(docdir)/docs
gallerydir = $(manualdir)/gallery
dist_doc_DATA = README.md CHANGELOG.md
dist_manual_DATA = $(wildcard $(srcdir)/docs/*.*)
dist_gallery_DATA = $(wildcard $(srcdir)/docs/gallery/*.png)

EXTRA_DIST = mkdocs.yml tools/gallery.py tools/manual_site.py
EXTRA_DIST += quickstart tools/bundle tools/kickdrift-build-plugin.in tools/old_symbols.h
CLEANFILES =

lib_LTLIBRARIES = libkickdrift.la
libkickdrift_la_SOURCES =
include library/Makefile.inc
include core/Makefile.inc
include backends/Makefile.inc
include physics/Makefile.inc
include formats/Makefile.inc
include tomography/Makefile.inc
include plugins/Makefile.inc
include cli/Makefile.inc
include tests/Makefile.inc
include bench/Makefile.inc
include python/Makefile.inc

.PHONY: bundle
bundle: all $(check_PROGRAMS) $(check_DATA) $(bench_tools)
	MAKE='$(MAKE)' PREFIX='$(prefix)' LIBDIR='$(libdir)' $(SHELL) $(srcdir)/tools/bundle $(srcdir) kickdrift-bundle
