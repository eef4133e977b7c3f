AC_PREREQ([2.69])
AC_INIT([Kickdrift], [1.0.0], [], [kickdrift])
AC_CONFIG_SRCDIR([core/tracker/tracker.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability -Wno-override])
AM_SILENT_RULES([yes])

# Autoconf clears core dumps with `rm -f core ...`, which trips over the folder of that name.
rm () {
    if test "x$2" = xcore; then shift 2; command rm -f "$@"; else command rm "$@"; fi
}

AC_PROG_CC
AC_PROG_AWK
AC_REQUIRE_AUX_FILE([tap-driver.sh])
AM_PROG_AS
AM_PROG_AR
LT_INIT([disable-static])
AC_OPENMP
AS_IF([test "x$ac_cv_prog_c_openmp" = xunsupported],
      [AC_MSG_ERROR([the C compiler has no OpenMP; use gcc, or install clang's libomp])])
AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([fma], [m])

PKG_CHECK_MODULES([GLIB], [glib-2.0 >= 2.68])
# The compiler then warns of anything newer.
GLIB_CFLAGS="$GLIB_CFLAGS -DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_68"
GLIB_CFLAGS="$GLIB_CFLAGS -DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_68"
PKG_CHECK_MODULES([JANSSON], [jansson >= 2.13])
PKG_CHECK_MODULES([FFTW], [fftw3])
PKG_CHECK_MODULES([ZLIB], [zlib])

# Red Hat's HDF5, and any that Autotools built, has no file for pkg-config.
have_hdf5=yes
PKG_CHECK_MODULES([HDF5], [hdf5-serial], [], [PKG_CHECK_MODULES([HDF5], [hdf5], [], [have_hdf5=no])])
AC_DEFUN([KD_TRY_HDF5], [AS_IF([test $have_hdf5 = no], [
    AC_MSG_CHECKING([for HDF5 as $2])
    saved_CPPFLAGS=$CPPFLAGS saved_LIBS=$LIBS
    HDF5_CFLAGS="$1" HDF5_LIBS="$2"
    CPPFLAGS="$CPPFLAGS $HDF5_CFLAGS" LIBS="$HDF5_LIBS $LIBS"
    AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <hdf5.h>]], [[return H5open();]])], [have_hdf5=yes])
    CPPFLAGS=$saved_CPPFLAGS LIBS=$saved_LIBS
    AC_MSG_RESULT([$have_hdf5])
])])
KD_TRY_HDF5([], [-lhdf5])
KD_TRY_HDF5([-I/usr/include/hdf5/serial], [-lhdf5_serial])
AS_IF([test $have_hdf5 = no],
      [AC_MSG_ERROR([no HDF5 was found; install libhdf5-dev or hdf5-devel, or set HDF5_CFLAGS and HDF5_LIBS])])

AC_MSG_CHECKING([whether the first versions of libm's functions can be named])
saved_CPPFLAGS=$CPPFLAGS
CPPFLAGS="$CPPFLAGS -include $srcdir/tools/old_symbols.h"
AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <math.h>]], [[volatile double x = 3; return hypot(x, fmod(x, 2));]])],
               [OLD_SYMBOLS='-include $(srcdir)/tools/old_symbols.h'; AC_MSG_RESULT([yes])], [AC_MSG_RESULT([no])])
CPPFLAGS=$saved_CPPFLAGS
AC_SUBST([OLD_SYMBOLS])

AC_ARG_WITH([mpi], [AS_HELP_STRING([--with-mpi],
            [let mpirun split a beam (default: if pkg-config finds MPI, or MPI_CFLAGS and MPI_LIBS are set)])],
            [], [with_mpi=auto])
have_mpi=no
AS_IF([test "x$with_mpi" != xno],
      [PKG_CHECK_MODULES([MPI], [ompi-c], [have_mpi=yes],
                         [PKG_CHECK_MODULES([MPI], [mpich], [have_mpi=yes], [:])])])
AS_IF([test "x$with_mpi$have_mpi" = xyesno],
      [AC_MSG_ERROR([no MPI was found; install libopenmpi-dev or openmpi-devel, or set MPI_CFLAGS and MPI_LIBS])])
AM_CONDITIONAL([HAVE_MPI], [test "x$have_mpi" = xyes])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make compiler warnings errors])])
WARNINGS="-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla"
AS_IF([test "x$enable_werror" = xyes], [WERROR=-Werror])
AC_SUBST([WARNINGS])
AC_SUBST([WERROR])

# The toolkit gives headers and nvcc only. Its libraries are opened at run time.
AC_ARG_WITH([cuda], [AS_HELP_STRING([--with-cuda@<:@=DIR@:>@],
            [use the CUDA Toolkit in DIR (default: if nvcc is found); --without-cuda for the CPU only])],
            [], [with_cuda=auto])
AC_ARG_VAR([NVCC], [the CUDA compiler])
AS_CASE([$with_cuda],
        [no], [NVCC=no],
        [auto|yes], [AC_PATH_PROG([NVCC], [nvcc], [no], [$PATH:${CUDA_HOME:-/usr/local/cuda}/bin])],
        [AC_PATH_PROG([NVCC], [nvcc], [no], [$with_cuda/bin])])
AS_IF([test "x$NVCC" != xno], [
    CUDA_ROOT=$(dirname "$(dirname "$(readlink -f "$(command -v "$NVCC")")")")
    CUDA_MAJOR=$("$NVCC" --version | sed -n 's/.*release \([[0-9]]*\)\..*/\1/p')
    AS_IF([test "x$CUDA_ROOT" != x/usr && test -d "$CUDA_ROOT/include"],
          [CUDA_CPPFLAGS="-isystem $CUDA_ROOT/include"])
    saved_CPPFLAGS=$CPPFLAGS
    CPPFLAGS="$CPPFLAGS $CUDA_CPPFLAGS"
    AC_CHECK_HEADERS([cuda.h nvrtc.h cufft.h], [], [NVCC=no])
    AC_CHECK_HEADERS([nvtx3/nvToolsExt.h])
    CPPFLAGS=$saved_CPPFLAGS
])
AS_IF([test "x$NVCC" != xno], [
    NVCC_TARGETS=$(NVCC=$NVCC $SHELL "$srcdir/tools/kickdrift-build-plugin.in" --targets)
    AC_MSG_CHECKING([whether nvcc compiles a kernel])
    echo '__global__ void kernel() {}' >conftest.cu
    AS_IF(["$NVCC" -fatbin -std=c++17 $NVCC_TARGETS -o conftest.fatbin conftest.cu >&AS_MESSAGE_LOG_FD 2>&1],
          [AC_MSG_RESULT([yes])], [AC_MSG_RESULT([no]); NVCC=no])
    rm -f conftest.cu conftest.fatbin
])
AS_IF([test "x$NVCC" = xno && test "x$with_cuda" != xno && test "x$with_cuda" != xauto],
      [AC_MSG_ERROR([no working CUDA Toolkit (11.8 or later, with NVRTC and cuFFT) was found])])
AM_CONDITIONAL([HAVE_CUDA], [test "x$NVCC" != xno])
AC_SUBST([NVCC_TARGETS])
AC_SUBST([CUDA_ROOT])
AC_SUBST([CUDA_MAJOR])
AC_SUBST([CUDA_CPPFLAGS])

AC_CONFIG_FILES([Makefile kickdrift.pc])
AC_OUTPUT
AS_IF([test "x$NVCC" = xno], [AC_MSG_NOTICE([building for the CPU only])],
      [AC_MSG_NOTICE([building for the CPU, and for GPUs with $NVCC])])
