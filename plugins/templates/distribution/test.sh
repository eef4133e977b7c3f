#!/bin/sh
# An even spread over 60 MeV has an rms of 17.32 MeV, give or take 0.06 with 20,000 particles.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
run() { "${KICKDRIFT:-kickdrift}" run lattice.json --plugin-path my_plugin.so "$@" >/dev/null; }

run --turns 0 --save-beam "$work/beam.csv"
awk -F, 'NR > 1 { sum += $2 * $2 } END { rms = sqrt(sum / (NR - 1)); print "the rms is", rms, "eV, and should be 1.73e7"
    exit !(rms > 17.1e6 && rms < 17.55e6) }' "$work/beam.csv"
echo "my_plugin passes its test"
