#!/bin/sh
# A point bunch at a bin's centre feels half its own wake: 1e11 e/(2 C) is 80,109 eV.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
run() { "${KICKDRIFT:-kickdrift}" run lattice.json --plugin-path my_plugin.so "$@" >/dev/null; }

printf 'dt,dE\n2.51e-9,0\n' >"$work/before.csv"
run --turns 1 --set rf_kick.voltage=0 --set impedance.sampling=points \
    --beam "$work/before.csv" --save-beam "$work/after.csv"
awk -F, 'NR == 2 { print "dE is", $2, "eV, and should be -80109"; exit !($2 > -80110 && $2 < -80108) }' "$work/after.csv"
echo "my_plugin passes its test"
