#!/bin/sh
# The beam leaves the energy Q^2/2C in the capacitor, so it loses Q/2C on average: for 1e11 protons
# and 1 pF, 8,010.88 eV. Of four particles the last feels 7/8 of Q, and two that tie feel half each.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
run() { "${KICKDRIFT:-kickdrift}" run lattice.json --plugin-path my_plugin.so "$@" >/dev/null; }

printf 'dt,dE\n3e-9,0\n2e-9,0\n1e-9,0\n2e-9,0\n' >"$work/before.csv"
run --turns 1 --set rf_kick.voltage=0 --beam "$work/before.csv" --save-beam "$work/after.csv"
awk -F, 'BEGIN { split("1.75 1 0.25 1", right, " ") } NR > 1 { wrong += ($2 + 8010.88 * right[NR - 1])^2 > 0.01; sum -= $2 }
    END { print "the mean loss is", sum / 4, "eV, and should be 8010.88"; exit wrong || NR != 5 }' "$work/after.csv"
echo "my_plugin passes its test"
