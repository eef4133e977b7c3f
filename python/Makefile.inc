# `make python` lays the package out in python/site, with an install of its own inside.
PYTHON = python3
python_files = $(wildcard $(addprefix $(srcdir)/python/kickdrift/,*.py *.pyi py.typed))
EXTRA_DIST += pyproject.toml setup.py tools/python-package $(python_files) \
	$(wildcard $(srcdir)/python/native/*.[ch] $(srcdir)/python/tests/*.py)

.PHONY: python
python: all
	$(AM_V_GEN)MAKE='$(MAKE)' PREFIX='$(prefix)' LIBDIR='$(libdir)' PYTHON='$(PYTHON)' \
		CC='$(CC)' CFLAGS='$(AM_CFLAGS) $(CFLAGS)' LDFLAGS='$(LDFLAGS)' \
		$(SHELL) $(srcdir)/tools/python-package $(srcdir) python/site/kickdrift
