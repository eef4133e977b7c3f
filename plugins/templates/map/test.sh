#!/bin/sh
# One turn of one particle, against the formula: -2e15 V/s times 1 ns is -2 MeV.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
run() { "${KICKDRIFT:-kickdrift}" run lattice.json --plugin-path my_plugin.so "$@" >/dev/null; }

printf 'dt,dE\n1e-9,0\n' >"$work/before.csv"
run --turns 1 --beam "$work/before.csv" --save-beam "$work/after.csv"
awk -F, 'NR == 2 { print "dE is", $2, "eV, and should be -2000000"; exit !($2 > -2000001 && $2 < -1999999) }' "$work/after.csv"
echo "my_plugin passes its test"
