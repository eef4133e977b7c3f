#!/bin/sh
# Two particles with a mean dE of 2 MeV, and no RF: each loses 2% of that, 40 keV, or their rms
# spread if that is less.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
run() { "${KICKDRIFT:-kickdrift}" run lattice.json --plugin-path my_plugin.so "$@" >/dev/null; }

# The two energies, and what must become of the first.
expect() {
    printf 'dt,dE\n0,%s\n0,%s\n' "$1" "$2" >"$work/before.csv"
    run --turns 1 --set rf_kick.voltage=0 --beam "$work/before.csv" --save-beam "$work/after.csv"
    awk -F, -v right="$3" 'NR == 2 { print "dE is", $2, "eV, and should be", right; exit !($2 > right - 1 && $2 < right + 1) }' "$work/after.csv"
}

expect 1e6 3e6 960000
expect 1.99e6 2.01e6 1980000
echo "my_plugin passes its test"
