#!/bin/bash
# A run that goes on through time limits and pre-emption. In a folder with kickdrift-bundle:
#
#   sbatch slurm.sh LATTICE.json [OPTION...]
#
# For a GPU add --gpus-per-task=1; for several ranks, --ntasks=N and the site's SLURM_MPI_TYPE.
#SBATCH --job-name=kickdrift
#SBATCH --ntasks=1
#SBATCH --time=24:00:00
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

# TERM is a pre-emption, which Slurm requeues itself, or scancel, which must stay cancelled.
terminated=false
trap 'terminated=true' TERM

srun --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" kickdrift-bundle/bin/kickdrift run "$@" \
    -o run.h5 --save-beam beam.h5 --checkpoint run.checkpoint --resume run.checkpoint
status=$?
if [ $status = 75 ] && ! $terminated; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit $status
