#!/bin/sh
# One period of a sine of 1 MV, in 100 steps of h = 2 pi/100. Linear interpolation is off by at most
# h^2/8 of that, or 494 V, and outside the table there is no voltage.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
run() { "${KICKDRIFT:-kickdrift}" run lattice.json --plugin-path my_plugin.so "$@" >/dev/null; }

samples=$(awk 'BEGIN { for (k = 0; k <= 100; k++) printf "%s%.9g", k ? "," : "", 1e6 * sin(k * atan2(0, -1) / 50) }')
awk 'BEGIN { print "dt,dE"; for (k = 0; k < 1000; k++) print 1e-9 + k * 3e-12 ",0" }' >"$work/before.csv"
run --turns 1 --set rf_kick.voltage=0 --set "my_plugin.voltage=[$samples]" --beam "$work/before.csv" --save-beam "$work/after.csv"
awk -F, 'NR > 1 { turns = (1e-9 + (NR - 2) * 3e-12 - 1.5e-9) / 2e-9
        off = $2 - (turns > 0 && turns < 1 ? 1e6 * sin(2 * atan2(0, -1) * turns) : 0); if (off^2 > worst^2) worst = off }
    END { print "dE is off by up to", sqrt(worst^2), "eV, and may be by 494"; exit !(NR == 1001 && worst^2 < 494^2) }' "$work/after.csv"
echo "my_plugin passes its test"
