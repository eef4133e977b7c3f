# The bundled plugins are built exactly as anyone else's: by kickdrift-build-plugin.
bin_SCRIPTS = kickdrift-build-plugin
kickdrift-build-plugin: tools/kickdrift-build-plugin.in Makefile
	$(AM_V_GEN)sed -e 's|[@]includedir@|$(includedir)|' -e 's|[@]NVCC_TARGETS@|$(NVCC_TARGETS)|' \
		-e 's|[@]pkgdatadir@|$(pkgdatadir)|' $(srcdir)/tools/kickdrift-build-plugin.in >$@.new && chmod +x $@.new && mv $@.new $@

dist_pkgdata_DATA = tools/plugin.mk
aclocaldir = $(datadir)/aclocal
dist_aclocal_DATA = tools/kickdrift.m4

kernel_plugins = drift expression gaussian impedance moments profile rf_kick
plain_plugins = impedance_table inductive marker resistive_wall resonator travelling_wave wake_table

plugindir = $(pkglibdir)
plugin_DATA = $(patsubst %,plugins/%.so,$(kernel_plugins) $(plain_plugins))
EXTRA_DIST += $(foreach p,$(kernel_plugins) $(plain_plugins),plugins/$(p)/$(p).c) \
	$(patsubst %,plugins/%/kernel.h,$(kernel_plugins)) plugins/expression/parser.h
CLEANFILES += kickdrift-build-plugin $(plugin_DATA)

plugin_tools = tools/kickdrift-build-plugin.in $(all_headers)
BUILD_PLUGIN = $(MKDIR_P) $(@D) && KICKDRIFT_INCLUDE_DIR='$(srcdir)/include' CC='$(CC)' \
	CFLAGS='$(WARNINGS) $(WERROR) $(CFLAGS)' LDFLAGS='$(LDFLAGS)' NVCC='$(NVCC)' \
	./kickdrift-build-plugin -o $@

.SECONDEXPANSION:
plugins/%.so: plugins/$$*/$$*.c $$(wildcard $(srcdir)/plugins/$$*/*.h) $(plugin_tools) | kickdrift-build-plugin
	$(AM_V_GEN)$(BUILD_PLUGIN) $<
