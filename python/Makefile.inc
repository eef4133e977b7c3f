# `make python` lays the package out in python/site, with an install of its own inside.
PYTHON = python3
python_files = $(wildcard $(addprefix $(srcdir)/python/kickdrift/,*.py *.pyi py.typed))
EXTRA_DIST += .gitignore pyproject.toml setup.py tools/python-package tools/wheel $(python_files) \
	$(wildcard $(srcdir)/python/native/*.[ch] $(srcdir)/python/tests/*.py)

# What `kickdrift plot` runs. The program in the build folder finds a copy there.
plotsdir = $(pkgdatadir)/_plots
plot_sources = $(wildcard $(srcdir)/python/kickdrift/_plots/*.py)
plots_DATA = $(addprefix _plots/,$(notdir $(plot_sources)))
EXTRA_DIST += $(plot_sources)
CLEANFILES += $(plots_DATA)
_plots/%.py: $(srcdir)/python/kickdrift/_plots/%.py
	$(AM_V_GEN)$(MKDIR_P) _plots && cp -f $< $@

.PHONY: python
python: all
	$(AM_V_GEN)MAKE='$(MAKE)' PREFIX='$(prefix)' LIBDIR='$(libdir)' PYTHON='$(PYTHON)' \
		CC='$(CC)' CFLAGS='$(AM_CFLAGS) $(CFLAGS)' LDFLAGS='$(LDFLAGS)' \
		$(SHELL) $(srcdir)/tools/python-package $(srcdir) python/site/kickdrift
