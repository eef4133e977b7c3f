bin_PROGRAMS = kickdrift
kickdrift_SOURCES = \
	cli/check.c cli/check_plugin.c cli/cli.h cli/difference.c cli/difference.h cli/elements.c \
	cli/examples.c \
	cli/job.c cli/main.c cli/new_plugin.c cli/output.c \
	cli/output.h cli/progress.c cli/progress.h cli/run.c \
	cli/plot.c \
	cli/ranks.c cli/ranks.h cli/mpi/module.h cli/recorder.c \
	cli/recorder.h cli/signals.c cli/signals.h cli/summary.c cli/summary.h \
	cli/optics.c cli/schema.c cli/verify.c cli/import.c
kickdrift_SOURCES += \
	cli/run_records.c cli/run_records.h cli/scan.c cli/scan_records.c cli/scan_records.h \
	cli/member_options.c cli/member_options.h cli/member_table.c cli/member_table.h \
	cli/aperture.c formats/aperture/aperture_file.c formats/aperture/aperture_file.h \
	cli/session.c cli/session.h formats/scan/overlap.c \
	cli/claim.c cli/claim.h \
	cli/recorded_shot.c cli/recorded_shot.h cli/tomo.c cli/tomo_results.c cli/tomo_results.h
# The command adds to the writers what a host does not need: streams, claims and checkpoints.
kickdrift_SOURCES += core/support/draft.c formats/beam/older.c formats/beam/saved_reference.c \
	formats/beam/summary.c formats/beam/write_csv.c $(hdf5_writers)
kickdrift_CPPFLAGS = $(AM_CPPFLAGS) $(HDF5_CFLAGS)
kickdrift_LDADD = libkickdrift.la $(GLIB_LIBS) $(HDF5_LIBS)
# So that the program finds its library wherever an install is moved.
kickdrift_LDFLAGS = -pthread -Wl,-rpath,'$$ORIGIN/../lib'

EXTRA_DIST += cli/mpi/module.c
if HAVE_MPI
mpidir = $(pkglibdir)/mpi
mpi_DATA = plugins/mpi/ranks.so
CLEANFILES += $(mpi_DATA)
plugins/mpi/ranks.so: cli/mpi/module.c cli/mpi/module.h include/kickdrift/mpi.h $(public_headers)
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && $(CC) $(DEFS) $(AM_CPPFLAGS) $(MPI_CFLAGS) $(CPPFLAGS) $(AM_CFLAGS) \
		$(CFLAGS) -fPIC -fvisibility=hidden -shared $(LDFLAGS) -o $@ $< $(MPI_LIBS)
endif

# The templates of `new-plugin` are part of the program, so that it needs no file beside it.
templates = $(wildcard $(addprefix $(srcdir)/plugins/templates/,Makefile *.* */*))
EXTRA_DIST += tools/embed-templates $(templates)
CLEANFILES += cli/templates.inc
template_object = cli/kickdrift-new_plugin.$(OBJEXT)
$(template_object): cli/templates.inc
cli/templates.inc: tools/embed-templates $(templates)
	$(AM_V_GEN)$(MKDIR_P) cli && $(SHELL) $(srcdir)/tools/embed-templates $(srcdir)/plugins/templates >$@.new && mv $@.new $@

man1_MANS = kickdrift.1
EXTRA_DIST += tools/man-page
CLEANFILES += $(man1_MANS)
kickdrift.1: tools/man-page kickdrift$(EXEEXT)
	$(AM_V_GEN)$(SHELL) $(srcdir)/tools/man-page ./kickdrift$(EXEEXT) '$(docdir)' >$@.new && mv $@.new $@
