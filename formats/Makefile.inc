pkginclude_HEADERS += include/kickdrift/aperture.h include/kickdrift/ensemble.h include/kickdrift/formats.h
libkickdrift_la_SOURCES += \
	formats/import/claims.c formats/import/import.c formats/import/line.c formats/import/line.h \
	formats/import/tfs.c formats/import/tfs.h formats/import/tfs_apertures.c \
	formats/import/tfs_elements.c formats/import/xsuite.c formats/import/xsuite.h \
	formats/import/xsuite_elements.c formats/import/xsuite_keys.c formats/import/xsuite_keys.h \
	formats/import/xsuite_frames.c formats/import/xsuite_solenoids.c \
	formats/import/xsuite_beam_beam.c formats/import/xsuite_lenses.c formats/import/xsuite_magnets.c formats/import/xsuite_radiation.c
libkickdrift_la_SOURCES += \
	formats/import/at.c formats/import/at.h formats/import/at_elements.c formats/import/at_frames.c \
	formats/import/taylor.c formats/import/taylor.h formats/import/xsuite_clock.c formats/import/xsuite_maps.c \
	formats/import/xsuite_formulas.c formats/import/xsuite_knobs.c formats/import/xsuite_knobs.h
libkickdrift_la_SOURCES += \
	formats/beam/older.c formats/beam/older.h formats/beam/saved_reference.c \
	formats/beam/saved_reference.h formats/beam/transfer.c formats/beam/transfer.h \
	formats/beam/save_beam.c formats/beam/saving.c formats/beam/saving.h formats/beam/slices.c \
	formats/beam/slices.h formats/beam/write_csv.c formats/beam/writers.h formats/hdf5/load.c \
	formats/hdf5/module.h formats/run/host.c formats/run/losses.c formats/run/losses.h \
	formats/run/run_file.h formats/beam/summary.c formats/beam/summary.h
libkickdrift_la_SOURCES += \
	formats/scan/figures.h formats/scan/members.c formats/scan/members.h formats/scan/scan_file.h \
	formats/scan/overlap.c formats/scan/overlap.h formats/scan/spelling.c formats/scan/table.c \
	formats/scan/table.h formats/scan/table_cells.c formats/scan/table_header.c formats/scan/values.c

hdf5_writers = \
	formats/beam/slices.c formats/beam/write_openpmd.c formats/hdf5/hdf.c formats/hdf5/hdf.h \
	formats/run/losses.c formats/run/notes.c formats/run/notes.h formats/run/origin.c \
	formats/run/origin.h formats/run/run_file.c formats/scan/scan_file.c formats/scan/scan_layout.c \
	formats/scan/scan_layout.h
hdf5_sources = $(hdf5_writers) formats/hdf5/module.c \
	formats/openpmd/conventions.h formats/openpmd/openpmd.c formats/openpmd/records.c \
	formats/openpmd/records.h formats/openpmd/request.h formats/openpmd/species.c formats/openpmd/species.h

# The library opens this only for a file in HDF5, which keeps HDF5 off its link line.
formatdir = $(pkglibdir)/formats
format_DATA = plugins/formats/hdf5.so
EXTRA_DIST += $(hdf5_sources)
CLEANFILES += $(format_DATA)
plugins/formats/hdf5.so: $(hdf5_sources) libkickdrift.la
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && $(CC) $(DEFS) $(AM_CPPFLAGS) $(HDF5_CFLAGS) $(CPPFLAGS) \
		$(AM_CFLAGS) $(CFLAGS) -fPIC -fvisibility=hidden -shared $(LDFLAGS) -o $@ $(filter %.c,$^) \
		.libs/libkickdrift.so -Wl,-rpath,'$$ORIGIN/../..' $(HDF5_LIBS) $(GLIB_LIBS) $(LIBS)

# Lattices, formulas, tables, beam files and checkpoints.
libkickdrift_la_SOURCES += \
	formats/beam/beam_file.c formats/beam/beam_file.h formats/beam/loading.c formats/beam/loading.h \
	formats/checkpoint/archive.c formats/checkpoint/archive.h formats/checkpoint/checkpoint.c \
	formats/checkpoint/checkpoint.h formats/checkpoint/defaults.c formats/checkpoint/same_lattice.c \
	formats/checkpoint/same_lattice.h \
	formats/formula/draws.c formats/formula/draws.h formats/formula/editing.c \
	formats/formula/editing.h \
	formats/formula/formula.c formats/formula/formula.h formats/formula/parser.c \
	formats/formula/parser.h formats/formula/variables.c formats/formula/variables.h \
	formats/lattice/document.c formats/lattice/document.h formats/lattice/includes.c \
	formats/table/cells.c formats/table/cells.h formats/table/header.c formats/table/header.h \
	formats/table/header_lines.c formats/table/header_lines.h formats/table/header_units.c \
	formats/table/hidden_rows.c formats/table/hidden_rows.h formats/table/marks.c \
	formats/table/marks.h formats/table/quoted_lines.c formats/table/quoted_lines.h \
	formats/table/labels.c formats/table/labels.h formats/table/summary_rows.c \
	formats/table/summary_rows.h formats/table/table.c formats/table/table.h formats/table/text.c \
	formats/table/text.h formats/table/text_file.c formats/table/text_file.h \
	formats/table/unit_columns.c formats/table/unit_columns.h formats/table/units.c \
	formats/table/units.h
