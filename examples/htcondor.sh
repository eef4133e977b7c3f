#!/bin/sh
# The job of htcondor.sub. HTCondor keeps a checkpoint only when the job exits with 75, so the run
# is stopped once an hour. An eviction loses the work since then.
set -e
[ -d kickdrift-bundle ] || tar xzf kickdrift-bundle.tar.gz
exec timeout --foreground --preserve-status --signal=USR1 "${SECONDS_BETWEEN_STOPS:-3600}" \
    kickdrift-bundle/bin/kickdrift run "$@" \
    -o run.h5 --save-beam beam.h5 --checkpoint run.checkpoint --resume run.checkpoint
