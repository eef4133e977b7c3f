#!/bin/sh
# A flat bunch of charge Q and length T loses (Q/C) r (1 - r (1 - exp(-1/r))) on average, where
# r = RC/T. For 1e11 protons in 2 ns, 1 kohm and 1 pF, that is 4,547.5 eV.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
run() { "${KICKDRIFT:-kickdrift}" run lattice.json --plugin-path my_plugin.so "$@" >/dev/null; }

awk 'BEGIN { print "dt,dE"; for (k = 0.5; k < 800; k++) print 1e-9 + k * 2.5e-12 ",0" }' >"$work/before.csv"
run --turns 1 --set rf_kick.voltage=0 --beam "$work/before.csv" --save-beam "$work/after.csv"
awk -F, 'NR > 1 { sum -= $2 } END { mean = sum / (NR - 1); print "the mean loss is", mean, "eV, and should be 4547.5"
    exit !(mean > 4546.5 && mean < 4548.5) }' "$work/after.csv"
echo "my_plugin passes its test"
