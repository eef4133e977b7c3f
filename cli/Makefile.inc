bin_PROGRAMS = kickdrift
kickdrift_SOURCES = \
	cli/check.c cli/cli.h cli/elements.c cli/final_beam.c cli/final_beam.h cli/job.c cli/main.c \
	cli/output.c cli/output.h cli/progress.c cli/progress.h cli/run.c cli/run_file.c cli/run_file.h
kickdrift_CPPFLAGS = $(AM_CPPFLAGS) $(HDF5_CFLAGS)
kickdrift_LDADD = libkickdrift.la $(GLIB_LIBS) $(HDF5_LIBS)
# So that the program finds its library wherever an install is moved.
kickdrift_LDFLAGS = -Wl,-rpath,'$$ORIGIN/../lib'
