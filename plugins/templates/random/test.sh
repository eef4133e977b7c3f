#!/bin/sh
# 100 turns of 23.07 us at 2,000 a second make 4.614 collisions, give or take 0.015 in the mean.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
run() { "${KICKDRIFT:-kickdrift}" run lattice.json --plugin-path my_plugin.so "$@" >/dev/null; }

run --turns 100 --save-beam "$work/after.csv"
awk -F, 'NR > 1 { sum += $3 } END { mean = sum / (NR - 1); print mean, "collisions each, and should be 4.61"
    exit !(mean > 4.55 && mean < 4.68) }' "$work/after.csv"
echo "my_plugin passes its test"
