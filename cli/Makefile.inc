bin_PROGRAMS = kickdrift
kickdrift_SOURCES = \
	cli/check.c cli/check_plugin.c cli/cli.h cli/difference.c cli/difference.h cli/elements.c \
	cli/final_beam.c cli/final_beam.h cli/job.c cli/main.c cli/new_plugin.c cli/output.c \
	cli/output.h cli/progress.c cli/progress.h cli/run.c cli/run_file.c cli/run_file.h \
	cli/openpmd_beam.c cli/openpmd_beam.h cli/losses.c cli/losses.h cli/plot.c \
	cli/import/import.c cli/import/line.c cli/import/line.h cli/import/tfs.c cli/import/tfs.h \
	cli/import/tfs_elements.c cli/import/xsuite.c cli/import/xsuite.h cli/import/xsuite_elements.c \
	cli/optics.c cli/schema.c cli/verify.c
kickdrift_SOURCES += \
	cli/recorded_shot.c cli/recorded_shot.h cli/tomo.c cli/tomo_results.c cli/tomo_results.h
kickdrift_CPPFLAGS = $(AM_CPPFLAGS) $(HDF5_CFLAGS) $(JANSSON_CFLAGS) $(ZLIB_CFLAGS)
kickdrift_LDADD = libkickdrift.la $(GLIB_LIBS) $(HDF5_LIBS) $(JANSSON_LIBS) $(ZLIB_LIBS)
# So that the program finds its library wherever an install is moved.
kickdrift_LDFLAGS = -Wl,-rpath,'$$ORIGIN/../lib'

# The templates of `new-plugin` are part of the program, so that it needs no file beside it.
templates = $(wildcard $(addprefix $(srcdir)/templates/,Makefile *.* */*))
EXTRA_DIST += tools/embed-templates $(templates)
CLEANFILES += cli/templates.inc
template_object = cli/kickdrift-new_plugin.$(OBJEXT)
$(template_object): cli/templates.inc
cli/templates.inc: tools/embed-templates $(templates)
	$(AM_V_GEN)$(MKDIR_P) cli && $(SHELL) $(srcdir)/tools/embed-templates $(srcdir)/templates >$@.new && mv $@.new $@
