# Builds a Kickdrift plugin. Set PLUGIN to its name, and include this file.
#
#   make            PLUGIN.so, from PLUGIN.c and any kernel.h
#   make check      kickdrift check-plugin, then test.sh if there is one
#   make install    into PLUGIN_DIR, by default the folder of Kickdrift's own plugins
#
# CC, CPPFLAGS, CFLAGS, LDFLAGS, LDLIBS and NVCC are passed on; NVCC=no builds without it.

# The install that this file belongs to, wherever that has been moved.
kickdrift_prefix := $(abspath $(dir $(lastword $(MAKEFILE_LIST)))../..)
KICKDRIFT ?= $(firstword $(wildcard $(kickdrift_prefix)/bin/kickdrift) kickdrift)
KICKDRIFT_BUILD_PLUGIN ?= $(KICKDRIFT)-build-plugin
PLUGIN_DIR ?= $(or $(dir $(firstword $(wildcard $(kickdrift_prefix)/lib*/kickdrift/drift.so \
	$(kickdrift_prefix)/lib/*/kickdrift/drift.so))),$(error set PLUGIN_DIR))

.PHONY: all check install clean
all: $(PLUGIN).so

$(PLUGIN).so: $(PLUGIN).c $(wildcard *.h) $(MAKEFILE_LIST)
	$(foreach name,CC CPPFLAGS CFLAGS LDFLAGS NVCC,$(if $($(name)),$(name)='$($(name))')) \
		$(KICKDRIFT_BUILD_PLUGIN) $(PLUGIN_FLAGS) -o $@ $< -- $(LDLIBS)

check: $(PLUGIN).so
	$(KICKDRIFT) check-plugin $<
	$(if $(wildcard test.sh),KICKDRIFT='$(KICKDRIFT)' sh test.sh)

# By a new file, since a run that has loaded the old one would crash if that changed.
install: $(PLUGIN).so
	mkdir -p '$(DESTDIR)$(PLUGIN_DIR)'
	cp $< '$(DESTDIR)$(PLUGIN_DIR)/$<.new' && mv -f '$(DESTDIR)$(PLUGIN_DIR)/$<.new' '$(DESTDIR)$(PLUGIN_DIR)/$<'

clean:
	rm -f $(PLUGIN).so
