#!/usr/bin/env bash
# sbatch tune.sbatch JOBS.json DATABASE [TIME]
# Each task of the array tunes its shard of the list, into the one database.
#SBATCH --job-name=hone-nightly
#SBATCH --array=0-3
#SBATCH --time=9:00:00
#SBATCH --requeue
# Another job on the same node would disturb the timing.
#SBATCH --exclusive

# With exec, Slurm's SIGTERM reaches tune itself.
exec tune nightly "$1" --db "$2" --time "${3:-8h}"
