# KICKDRIFT_PLUGIN: finds Kickdrift by pkg-config, for a project that builds plugins. It substitutes
#
#   KICKDRIFT               the program
#   KICKDRIFT_BUILD_PLUGIN  the command that makes FILE.so from FILE.c and the kernel.h beside it
#   KICKDRIFT_PLUGIN_MK     a make fragment with the usual rules
#   kickdriftplugindir      the folder in which Kickdrift looks for plugins by itself
#serial 1
AC_DEFUN([KICKDRIFT_PLUGIN], [
    AC_REQUIRE([PKG_PROG_PKG_CONFIG])
    AC_MSG_CHECKING([for Kickdrift])
    PKG_CHECK_EXISTS([kickdrift], [AC_MSG_RESULT([yes])],
                     [AC_MSG_ERROR([not found; add the folder of kickdrift.pc to PKG_CONFIG_PATH])])
    PKG_CHECK_VAR([KICKDRIFT], [kickdrift], [program])
    PKG_CHECK_VAR([KICKDRIFT_BUILD_PLUGIN], [kickdrift], [build_plugin])
    PKG_CHECK_VAR([KICKDRIFT_PLUGIN_MK], [kickdrift], [plugin_mk])
    PKG_CHECK_VAR([kickdriftplugindir], [kickdrift], [plugindir])
])
