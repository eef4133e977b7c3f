pkginclude_HEADERS += include/kickdrift/formats.h
libkickdrift_la_SOURCES += \
	formats/import/claims.c formats/import/import.c formats/import/line.c formats/import/line.h \
	formats/import/tfs.c formats/import/tfs.h formats/import/tfs_apertures.c \
	formats/import/tfs_elements.c formats/import/xsuite.c formats/import/xsuite.h \
	formats/import/xsuite_elements.c
