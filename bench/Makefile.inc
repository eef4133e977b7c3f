# Built by `make bench-tools` and `make bundle`.
bench_tools = bench/timer bench/calls bench/ceilings bench/shots
EXTRA_PROGRAMS = bench/timer bench/calls bench/ceilings bench/shots
bench_timer_LDADD = libkickdrift.la $(GLIB_LIBS)
bench_calls_LDADD = $(bench_timer_LDADD)
bench_shots_LDADD = $(bench_timer_LDADD)
bench_ceilings_CFLAGS = $(AM_CFLAGS) $(OPENMP_CFLAGS) -O3
CLEANFILES += $(bench_tools)
EXTRA_DIST += bench/workloads bench/twin $(wildcard $(srcdir)/bench/*.py)

.PHONY: bench-tools
bench-tools: all $(bench_tools)
