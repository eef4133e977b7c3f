# make, make check, make install, make clean; plugin.mk says more.
PLUGIN = my_plugin

# Kickdrift as pkg-config knows it, or else as on PATH, or else the one that made this project.
FRAGMENT := $(firstword $(wildcard $(shell pkg-config --variable=plugin_mk kickdrift 2>/dev/null) \
	$(shell kickdrift-build-plugin --makefile 2>/dev/null) @FRAGMENT@))
include $(or $(FRAGMENT),$(error Kickdrift was not found; put its bin folder in PATH))
