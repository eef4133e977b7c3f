/* How ./quickstart gets its packages, on systems that are made up of a few scripts. */
#include "shell.h"

/* The system has no HDF5. Its package manager notes what it is asked, and then fails. */
static void expect_on(const char *tools, const char *user, int status, const char *said)
{
    g_autofree char *command =
        g_strconcat("rm -rf bin; mkdir bin; ln -s $(for t in dirname readlink nproc mkdir grep awk "
                    "tail env; do "
                    "which $t; done) bin; tool() { printf '#!/bin/sh\\n%s\\n' \"$2\" >bin/$1; "
                    "chmod +x bin/$1; };"
                    "tool sudo 'exit 1'; tool id 'echo ",
                    user, "';", tools,
                    "PATH=$PWD/bin KICKDRIFT_NO_INSTALL= KICKDRIFT_BUILD_DIR=$PWD/build /bin/sh "
                    "$KICKDRIFT_TEST_DATA/quickstart build",
                    NULL);
    expect(command, status, "", said);
}

#define DEBIAN                                                                                     \
    "tool dpkg-query 'case $* in *hdf5*) exit 1; esac; echo ii';"                                  \
    "tool apt-get 'echo apt-get $*; exit 1';"
#define RED_HAT                                                                                    \
    "tool rpm 'case $* in *hdf5*) exit 1; esac';"                                                  \
    "tool dnf 'case $* in *repolist*) echo crb CRB disabled; exit; esac; echo dnf $*; exit 1';"

static void packages(void)
{
    g_autofree char *script = data_path("quickstart");
    if (!g_file_test(script, G_FILE_TEST_EXISTS)) {
        g_test_skip("no source tree");
        return;
    }
    expect_on(DEBIAN, "0", 1, "apt-get install -y --no-install-recommends libhdf5-dev\n");
    expect_on(RED_HAT, "0", 1, "dnf install -y --enablerepo=crb hdf5-devel\n");
    expect_on(DEBIAN, "1000", 1, "as root, run: apt-get install libhdf5-dev\n");
    expect_on(RED_HAT, "1000", 1, "as root, run: dnf install --enablerepo=crb hdf5-devel\n");
}

TESTS_OF_THIS_FILE
{
    g_test_add_func("/quickstart/packages", packages);
}
