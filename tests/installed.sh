#!/bin/sh
# What only an install can show. It is staged and then moved, so nothing can lean on the tree.
set -u
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
count=0

check() {
    count=$((count + 1))
    title=$1
    shift
    if "$@" >"$stage/log" 2>&1; then
        echo "ok $count $title"
    else
        echo "not ok $count $title"
        sed 's/^/# /' "$stage/log"
    fi
}

skip() {
    count=$((count + 1))
    echo "ok $count $1 # SKIP $2"
}

install_and_move() {
    ${MAKE:-make} install DESTDIR="$stage/root" && mv "$stage/root$PREFIX" "$stage/moved"
}

outside_plugin_fuses() (
    cd "$stage" && mkdir mine && cp "$KICKDRIFT_TEST_DATA"/tests/plugins/scatter/* . || exit
    kickdrift-build-plugin scatter.c -o mine/scatter.so && rm scatter.c kernel.h || exit
    set -- "$KICKDRIFT_TEST_DATA/lattices/lhc_ramp.json" --plugin-path mine --turns 3 \
        --set 'elements[0]={"type": "scatter", "rms": 1e3}'
    kickdrift check "$@" | tee plan && grep -q 'pass 1, fused  *scatter (kick), cavities' plan &&
        grep -q 'mine/scatter.so' plan && kickdrift run "$@" --save-beam beam.csv &&
        sed -n 2p beam.csv | grep -q ',3,-1,-1$'
)

# The guide's steps. Then the library alone, in another folder.
template_works() (
    cd "$stage" && kickdrift new-plugin "my_$1" --template "$1" && make -C "my_$1" check NVCC="$2" || exit
    mkdir "alone_$1" && cp "my_$1/my_$1.so" "my_$1/lattice.json" "alone_$1" && rm -r "my_$1" || exit
    kickdrift check "alone_$1/lattice.json" --plugin-path "alone_$1" | tee plan || exit
    grep -q 'pass 1, fused' plan && ! grep 'not fused' plan
)

# Makes the edit in a fresh project; building or checking it must then fail in those words.
mistake_is_named() (
    cd "$stage" && rm -rf wrong && kickdrift new-plugin wrong --template "$1" && sed -i "$2" wrong/*.[ch] || exit
    ! make -C wrong check NVCC=no >said 2>&1 && cat said && grep -q "$3" said
)

found_by_pkg_config() (
    cd "$stage" && cp -R moved/lib/pkgconfig . && sed -i "s|^prefix=.*|prefix=$stage/moved|" pkgconfig/*.pc || exit
    kickdrift new-plugin by_make && kickdrift new-plugin by_autoconf && sed -i 's| /[^ ]*/plugin.mk))|))|' by_make/Makefile || exit
    export PKG_CONFIG_PATH="$stage/pkgconfig" PATH="${PATH#*:}"
    make -C by_make install NVCC=no PLUGIN_DIR="$stage/own" && [ -f own/by_make.so ] && cd by_autoconf || exit
    printf 'AC_INIT([mine], [1])\nKICKDRIFT_PLUGIN\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n' >configure.ac
    printf 'PLUGIN = by_autoconf\ninclude @KICKDRIFT_PLUGIN_MK@\n' >Makefile.in
    aclocal -I "$stage/moved/share/aclocal" && autoconf && ./configure && make NVCC=no && [ -f by_autoconf.so ]
)

headers_stand_alone() {
    for header in aperture.h ensemble.h formats.h kickdrift.h plugin.h tomography.h; do
        echo "#include <kickdrift/$header>" |
            ${CC:-cc} -x c -std=c11 -pedantic -Wall -Werror -fsyntax-only -I"$stage/moved/include" - || return
    done
}

library_flags() {
    PKG_CONFIG_PATH=$stage/moved/lib/pkgconfig pkg-config --define-prefix --cflags --libs kickdrift
}

# All give the same number, which the Python tests check against the physics.
example_agrees() (
    cd "$stage" || exit
    flags=$(library_flags) || exit
    source=$KICKDRIFT_TEST_DATA/examples/$1
    shift
    # shellcheck disable=SC2086
    "$@" "$source" $SANITIZERS $flags -o example || exit
    ./example "$KICKDRIFT_TEST_DATA/examples/ring.json" | tee "result" && grep -q ' eV$' result || exit
    [ -f first_result ] || cp result first_result
    cmp result first_result && ! ./example missing.json 2>message && grep 'no such file' message
)

mpi_example_agrees() (
    cd "$stage" || exit
    flags=$(library_flags) || exit
    # shellcheck disable=SC2086
    mpicc -std=c11 -Wall -Werror "$KICKDRIFT_TEST_DATA/examples/track_mpi.c" $flags -o example || exit
    for ranks in 1 3; do
        OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 mpirun --oversubscribe --mca btl self,vader \
            --mca mpi_yield_when_idle 1 -n $ranks ./example "$KICKDRIFT_TEST_DATA/examples/ring.json" >$ranks.said || exit
    done
    grep ' eV$' 1.said && cmp 1.said 3.said
)

# The batch systems are stand-ins that stop the job once. It must then end as an unbroken run does.
job_resumes() (
    mkdir "$stage/$1" && cd "$stage/$1" && ln -s ../moved kickdrift-bundle || exit
    printf '#!/bin/sh\nshift; exec timeout --preserve-status -s USR1 $SECONDS_BETWEEN_STOPS "$@"\n' >srun
    printf '#!/bin/sh\necho "$@" >>requeued\n' >scontrol
    chmod +x srun scontrol
    job="$KICKDRIFT_TEST_DATA/examples/$1"
    set -- "$KICKDRIFT_TEST_DATA/lattices/lhc_ramp.json" --particles 100 --device cpu
    export PATH="$PWD:$PATH" SLURM_JOB_ID=7
    SECONDS_BETWEEN_STOPS=2 "$job" "$@" --turns 1e9 2>said
    [ $? = 75 ] || { cat said; exit 1; }
    case $job in *slurm*) grep -x 'requeue 7' requeued || exit ;; esac
    turns=$(($(sed -n 's/.*stopped after \([0-9]*\) turns.*/\1/p' said) + 100))
    SECONDS_BETWEEN_STOPS=600 "$job" "$@" --turns $turns | grep 'for 100 turns' &&
        kickdrift run "$@" --turns $turns --save-beam whole.csv &&
        kickdrift run "$1" --beam beam.h5 --turns 0 --save-beam beam.csv && cmp beam.csv whole.csv
)

examples_are_copied() (
    cd "$stage" && kickdrift examples >list || exit
    for file in moved/share/kickdrift/lattices/*.json moved/share/kickdrift/examples/*; do
        grep -A1 -x "${file#moved/share/kickdrift/}" list | grep -q '^    [[:alnum:]]' || { echo "$file"; exit 1; }
    done
    mkdir -p studies/lattices && echo mine >studies/lattices/lhc_ramp.json && ln -s absent studies/lattices/fodo_ring.json || exit
    kickdrift examples --copy studies 2>said | grep 'kept 2 ' && grep 'lhc_ramp.json is kept' said || exit
    grep -x mine studies/lattices/lhc_ramp.json && [ ! -e studies/lattices/absent ] && [ -x studies/examples/slurm.sh ] || exit
    diff -r -x __pycache__ "$KICKDRIFT_TEST_DATA/examples" studies/examples &&
        diff -r -x templates -x Makefile.inc -x '*.so' -x formats -x mpi "$KICKDRIFT_TEST_DATA/plugins" studies/plugins || exit
    kickdrift examples --copy studies 2>said | grep 'Copied 0 ' && [ "$(wc -l <said)" = 2 ] || exit
    ! kickdrift examples lhc_ramp && ! kickdrift examples --copy list
)

man_page_is_whole() {
    page=$stage/moved/share/man/man1/kickdrift.1
    grep -x '.SS kickdrift check\\-plugin FILE.so' "$page" && grep -x '.B \\-\\-resume=FILE' "$page" && ! grep '^ ' "$page"
}

exports_only_the_api() {
    headers=$stage/moved/include/kickdrift
    nm -D --defined-only "$stage/moved/lib/libkickdrift.so" | while read -r _ _ symbol; do
        case $symbol in _*) continue ;; esac
        grep -q "[ *]$symbol(" "$headers"/*.h || { echo "$symbol"; exit 1; }
    done
}

plugins_link_nothing_of_ours() {
    ! objdump -p "$stage"/moved/lib/kickdrift/*.so | grep -E 'NEEDED.*(kickdrift|cuda|glib)'
}

library_links_no_hdf5_or_mpi() {
    [ -f "$stage/moved/lib/kickdrift/formats/hdf5.so" ] &&
        ! objdump -p "$stage/moved/lib/libkickdrift.so" | grep -E 'NEEDED.*(hdf5|mpi)'
}

reference_is_current() {
    kickdrift elements --markdown | diff "$KICKDRIFT_TEST_DATA/docs/elements.md" -
}

# Each loop over particles has packed arithmetic on full-width registers, in both precisions.
loops_are_vectorised() {
    for loop in rf_kick:kick drift:linear drift:exact profile:bin impedance:kick moments:powers gaussian:draw; do
        for set in avx512:zmm avx2:ymm; do
            found=$(objdump -d "$stage/moved/lib/kickdrift/${loop%:*}.so" | awk -v name="<kd_loop_${loop#*:}_${set%:*}>:" \
                -v pattern="v(fn?m(add|sub)[0-9]+|mul)p[ds] .*%${set#*:}" \
                '/>:$/ { inside = $2 == name } inside && $0 ~ pattern { copies++; inside = 0 } END { print copies + 0 }')
            [ "$found" = 2 ] || { echo "$loop is not vectorised for $set"; return 1; }
        done
    done
}

check "install" install_and_move
PATH=$stage/moved/bin:$PATH
export LD_LIBRARY_PATH="$stage/moved/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
unset KICKDRIFT_PLUGIN_PATH
check "a plugin built outside the tree fuses" outside_plugin_fuses
unset MAKEFLAGS MAKELEVEL
check "the map template, with any nvcc" template_works map "${NVCC:-no}"
for template in random collective source distribution; do
    check "the $template template, without nvcc" template_works $template no
done
check "a member of the wrong type" mistake_is_named map 's/double slope,/float slope; double/' 'slope has the wrong C type'
check "a call of libm" mistake_is_named map 's/(p->dt - c->center)/sin(p->dt)/' 'use kd_abs, kd_sinpi'
check "a map that would lose" mistake_is_named map 's/void kick/bool kick/; s/p->dE +=/return p->dE >/' 'only a lossy_map loses'
check "a column in the wrong case" mistake_is_named map 's/write, dE/write, de/; s/p->dE/p->de/' 'only in case from dE'
check "a column of another code" mistake_is_named map 's/read, dt/read, zeta/; s/p->dt/p->zeta/' 'write dt, or'
check "a misspelt transverse column" mistake_is_named map 's/write, dE/write, pX/; s/p->dE/p->pX/' 'write px, or'
check "sums that are not doubles" mistake_is_named collective 's/const double \*sums/const int64_t *sums/' 'pointer to double'
check "a wake with a program" mistake_is_named source 's/resistance, KD_NUMBER/resistance, KD_PROGRAM/' 'sampled once'
check "pkg-config and the Autoconf macro find the install" found_by_pkg_config
check "the public headers are plain C" headers_stand_alone
SANITIZERS=$(echo "${CFLAGS:-}" | grep -o -- '-fsanitize=[a-z,-]*' | xargs)
check "the C example runs" example_agrees track.c "${CC:-cc}" -std=c11 -Wall -Werror
check "it is also C++" example_agrees track.c c++ -x c++ -std=c++11 -pedantic -Wall -Werror
if command -v gfortran >/dev/null; then
    check "the Fortran example agrees" example_agrees track.f90 gfortran -std=f2008 -Wall -Werror
else
    skip "the Fortran example agrees" "no gfortran"
fi
if [ -f "$stage/moved/lib/kickdrift/mpi/ranks.so" ] && command -v mpirun >/dev/null || [ -n "${KICKDRIFT_REQUIRE_MPI:-}" ]; then
    check "the MPI example gives the same on 1 and 3 ranks" mpi_example_agrees
else
    skip "the MPI example gives the same on 1 and 3 ranks" "no MPI"
fi
check "the Slurm job resumes" job_resumes slurm.sh
check "the HTCondor job resumes" job_resumes htcondor.sh
check "the examples are listed and copied, over no file" examples_are_copied
check "the man page has the commands and options" man_page_is_whole
check "the library exports only its API" exports_only_the_api
check "plugins link against nothing of ours" plugins_link_nothing_of_ours
check "HDF5 and MPI are in modules, and not in the library" library_links_no_hdf5_or_mpi
check "docs/elements.md is current" reference_is_current
if [ "$(uname -m)" = x86_64 ] && ! objdump -p "$stage/moved/lib/libkickdrift.so" | grep -q 'NEEDED.*san\.so'; then
    check "the CPU loops are vectorised" loops_are_vectorised
else
    skip "the CPU loops are vectorised" "not a plain x86-64 build"
fi
echo "1..$count"
