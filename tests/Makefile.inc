check_PROGRAMS = tests/test-kickdrift
tests_test_kickdrift_SOURCES = \
	tests/authoring/authoring.c \
	tests/authoring/plugins.c \
	tests/beams/beams.c \
	tests/beams/buckets.c \
	tests/beams/filling.c \
	tests/beams/losses.c \
	tests/beams/matching.c \
	tests/beams/smoothness.c \
	tests/bits/bits.c \
	tests/elements/beam_control.c \
	tests/elements/bunch_monitors.c \
	tests/elements/edges.c \
	tests/elements/expression.c \
	tests/elements/lenses.c \
	tests/elements/magnet_radiation.c \
	tests/elements/monitors.c \
	tests/elements/optics.c \
	tests/elements/physics.c \
	tests/elements/radiation.c \
	tests/elements/reference.c \
	tests/elements/rf.c \
	tests/ensembles/apertures.c \
	tests/ensembles/ensembles.c \
	tests/ensembles/members.c \
	tests/ensembles/scans.c \
	tests/input/at.c \
	tests/input/families.c \
	tests/input/import.c \
	tests/input/input.c \
	tests/input/knobs.c \
	tests/input/limits.c \
	tests/input/real_rings.c \
	tests/input/ring.c \
	tests/input/sequence.c \
	tests/input/tables.c \
	tests/input/variables.c \
	tests/program/endings.c \
	tests/program/long_runs.c \
	tests/program/program.c \
	tests/program/quickstart.c \
	tests/program/saving.c \
	tests/support/host_beam.c \
	tests/support/host_beam.h \
	tests/support/magnets.h \
	tests/support/maps.c \
	tests/support/maps.h \
	tests/support/shell.c \
	tests/support/shell.h \
	tests/support/stateful.c \
	tests/support/stateful.h \
	tests/support/support.c \
	tests/support/support.h \
	tests/support/team.c \
	tests/support/team.h \
	tests/tomography/tomography.c \
	tests/tomography/tomography_input.c \
	tests/tracking/backwards.c \
	tests/tracking/batches.c \
	tests/tracking/cards.c \
	tests/tracking/checkpoints.c \
	tests/tracking/chunks.c \
	tests/tracking/following.c \
	tests/tracking/hosting.c \
	tests/tracking/not_finite.c \
	tests/tracking/ranks.c \
	tests/tracking/retune.c \
	tests/tracking/runaways.c \
	tests/tracking/scarcity.c \
	tests/tracking/steady.c \
	tests/wakes/beam_loading.c \
	tests/wakes/coherent_radiation.c \
	tests/wakes/scattering.c \
	tests/wakes/wakes.c
tests_test_kickdrift_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/tests/support $(JANSSON_CFLAGS) $(HDF5_CFLAGS)
tests_test_kickdrift_CFLAGS = -std=gnu11 -ffp-contract=off -Wall
tests_test_kickdrift_LDADD = libkickdrift.la $(GLIB_LIBS) $(JANSSON_LIBS) $(HDF5_LIBS)

test_kernel_plugins = damper dialect direct frugal recenter scatter slope
check_DATA = $(patsubst %,tests/plugins/%.so,$(test_kernel_plugins) sealed source_only tabled idle_step other_abi/foreign no_plugin/foreign)
faults = sound no_help overlap bad_default no_example crash not_finite not_cuda turn_overruns \
	turn_changes_self map_writes solve_writes solve_overruns writes_column moves_lost counter \
	hidden_state gpu_differs single_differs not_symplectic host_pointer frozen_program \
	reads_beyond race idle cell_above cell_below map_divides solve_divides
device_faults = gpu_differs single_differs not_symplectic not_finite
check_DATA += $(patsubst %,tests/plugins/faults/%.so,$(faults))
check_DATA += tests/plugins/no_locks/no_locks.so
CLEANFILES += $(check_DATA)
EXTRA_DIST += tests/fuzz/run tests/fuzz/seeds.py $(wildcard $(srcdir)/tests/fuzz/*.[ch])
EXTRA_DIST += tests/installed.sh tests/reference tests/version1 tests/plugins/foreign/foreign.c \
	tests/plugins/tabled/tabled.c tests/plugins/idle_step/idle_step.c \
	$(foreach p,$(test_kernel_plugins) broken,tests/plugins/$(p)/$(p).c tests/plugins/$(p)/kernel.h)

tests/plugins/%.so: tests/plugins/$$*/$$*.c tests/plugins/$$*/kernel.h $(plugin_tools) | kickdrift-build-plugin
	$(AM_V_GEN)$(BUILD_PLUGIN) $<

# These have no kernel file.
tests/plugins/tabled.so tests/plugins/idle_step.so: tests/plugins/%.so: tests/plugins/$$*/$$*.c $(plugin_tools) | kickdrift-build-plugin
	$(AM_V_GEN)$(BUILD_PLUGIN) $<

# The same plugin as two other authors might ship it.
scatter_files = tests/plugins/scatter/scatter.c tests/plugins/scatter/kernel.h $(plugin_tools)
tests/plugins/sealed.so: $(scatter_files) | kickdrift-build-plugin
	$(AM_V_GEN)export CPPFLAGS=-DTYPE=sealed && $(BUILD_PLUGIN) --no-source $<
tests/plugins/source_only.so: override PLUGIN_NVCC = no
tests/plugins/source_only.so: $(scatter_files) | kickdrift-build-plugin
	$(AM_V_GEN)export CPPFLAGS='-DTYPE=source_only -DPASSAGE=1000' && $(BUILD_PLUGIN) $<

broken_files = tests/plugins/broken/broken.c tests/plugins/broken/kernel.h $(plugin_tools)
tests/plugins/faults/%.so: override PLUGIN_NVCC = no
tests/plugins/faults/%.so: $(broken_files) | kickdrift-build-plugin
	$(AM_V_GEN)export CPPFLAGS='-DFAULT=$* $(if $(filter not_cuda,$*),-DONLY_C) $(if $(filter $(device_faults),$*),-DALSO_ON_DEVICE)' KICKDRIFT_LOOP_FLAGS="$${KICKDRIFT_LOOP_FLAGS:-} -O1" && $(BUILD_PLUGIN) $<

tests/plugins/other_abi/foreign.so: tests/plugins/foreign/foreign.c $(plugin_tools) | kickdrift-build-plugin
	$(AM_V_GEN)$(BUILD_PLUGIN) $<
tests/plugins/no_plugin/foreign.so: tests/plugins/foreign/foreign.c $(plugin_tools) | kickdrift-build-plugin
	$(AM_V_GEN)export CPPFLAGS=-DNO_PLUGIN && $(BUILD_PLUGIN) $<

EXTRA_DIST += tests/cuda/stand_in.c
if HAVE_CUDA
check_DATA += tests/plugins/driver/stand_in.so
tests/plugins/driver/stand_in.so: tests/cuda/stand_in.c
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && $(CC) $(CUDA_CPPFLAGS) $(CFLAGS) -fPIC -shared $(LDFLAGS) \
		-Wl,-soname,libcuda.so.1 -o $@ $<
endif

EXTRA_DIST += tests/plugins/no_locks/no_locks.c
tests/plugins/no_locks/no_locks.so: tests/plugins/no_locks/no_locks.c
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && $(CC) -fPIC -shared -o $@ $<

.PHONY: test-data
test-data: $(check_DATA)

# The program runs once for each folder of tests, so that make runs them side by side. Longest first.
TESTS = tests/authoring tests/bits tests/installed.sh tests/tracking tests/program tests/elements \
	tests/beams tests/ensembles tests/input tests/tomography tests/wakes
TEST_EXTENSIONS = .sh
LOG_COMPILER = tests/test-kickdrift
SH_LOG_DRIVER = $(LOG_DRIVER)
LOG_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/build-aux/tap-driver.sh
# Libtool's script round the program takes longer than most runs. Where all that it does is to set
# LD_LIBRARY_PATH, the script round the tests has done that already.
tested_program = $$(grep -q 'export LD_LIBRARY_PATH' kickdrift && echo .libs/)kickdrift
AM_TESTS_ENVIRONMENT = export KICKDRIFT_TEST_DATA='$(abs_srcdir)' \
	KICKDRIFT_TEST_PLUGINS='$(abs_builddir)/tests/plugins' KICKDRIFT_PROGRAM='$(abs_builddir)'/$(tested_program) \
	KICKDRIFT_CACHE_DIR='$(abs_builddir)/tests/kernel-cache' PREFIX='$(prefix)' CC='$(CC)' NVCC='$(NVCC)' \
	CFLAGS='$(CFLAGS)' MAKE='$(MAKE)';

unrun_tests = $(filter-out $(TESTS:=/) tests/support/,$(dir $(tests_test_kickdrift_SOURCES)))
check-local:
	$(if $(and $(unrun_tests),$(filter file,$(origin TESTS))),$(error TESTS lacks $(sort $(unrun_tests))))

clean-local:
	rm -rf tests/kernel-cache kickdrift-bundle python/site
