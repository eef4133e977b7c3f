# The bundled plugins are built exactly as anyone else's: by kickdrift-build-plugin.
bin_SCRIPTS = kickdrift-build-plugin
kickdrift-build-plugin: tools/kickdrift-build-plugin.in Makefile
	$(AM_V_GEN)sed -e 's|[@]includedir@|$(includedir)|' \
		-e 's|[@]pkgdatadir@|$(pkgdatadir)|' $(srcdir)/tools/kickdrift-build-plugin.in >$@.new && chmod +x $@.new && mv $@.new $@

dist_pkgdata_DATA = tools/plugin.mk
aclocaldir = $(datadir)/aclocal
dist_aclocal_DATA = tools/kickdrift.m4

plugindir = $(pkglibdir)
subjects = $(addprefix $(srcdir)/plugins/,beams common magnets monitors rf wakes)
plugin_sources = $(wildcard $(foreach subject,$(subjects),$(subject)/*.h $(subject)/*/*.[ch]))
plugin_names = $(sort $(notdir $(patsubst %/,%,$(dir $(filter %.c,$(plugin_sources))))))
plugin_DATA = $(patsubst %,plugins/%.so,$(plugin_names))
EXTRA_DIST += $(plugin_sources)
CLEANFILES += kickdrift-build-plugin $(plugin_DATA)

# For `kickdrift examples`. Automake's own rule would start several programs for each folder.
install-data-local:
	$(MKDIR_P) '$(DESTDIR)$(pkgdatadir)' && target=$$(cd '$(DESTDIR)$(pkgdatadir)' && pwd) && cd $(srcdir) && \
		umask 022 && cp -f --parents --no-preserve=mode $(plugin_sources:$(srcdir)/%=%) "$$target"
uninstall-local:
	rm -rf '$(DESTDIR)$(pkgdatadir)/plugins'

# With `make PLUGIN_NVCC=no` plugins build faster, and reach a GPU through NVRTC alone.
PLUGIN_NVCC = $(NVCC)
plugin_tools = tools/kickdrift-build-plugin.in $(all_headers)
BUILD_PLUGIN = $(MKDIR_P) $(@D) && KICKDRIFT_INCLUDE_DIR='$(srcdir)/include' CC='$(CC)' \
	CFLAGS='$(OLD_SYMBOLS) $(CPPFLAGS) $(WARNINGS) $(WERROR) $(CFLAGS)' LDFLAGS='$(LDFLAGS)' NVCC='$(PLUGIN_NVCC)' \
	./kickdrift-build-plugin -o $@

.SECONDEXPANSION:
folder_of = $(patsubst %/,%,$(dir $(filter %/$(1)/$(1).c,$(plugin_sources))))
headers_of = $(wildcard $(1)/*.h $(dir $(1))*.h $(srcdir)/plugins/common/*.h)
plugins/%.so: $$(call folder_of,$$*)/$$*.c $$(call headers_of,$$(call folder_of,$$*)) $(plugin_tools) | kickdrift-build-plugin
	$(AM_V_GEN)$(BUILD_PLUGIN) $<
