#!/bin/sh
# Two particles with a mean dE of 2 MeV, and no RF: each loses 2% of that, 40 keV.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
run() { "${KICKDRIFT:-kickdrift}" run lattice.json --plugin-path my_plugin.so "$@" >/dev/null; }

printf 'dt,dE\n0,1e6\n0,3e6\n' >"$work/before.csv"
run --turns 1 --set rf_kick.voltage=0 --beam "$work/before.csv" --save-beam "$work/after.csv"
awk -F, 'NR == 2 { print "dE is", $2, "eV, and should be 960000"; exit !($2 > 959999 && $2 < 960001) }' "$work/after.csv"
echo "my_plugin passes its test"
