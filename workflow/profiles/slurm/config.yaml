# snakemake --profile workflow/profiles/slurm, or SNAKEMAKE_PROFILE for `dvc repro`.
executor: slurm
jobs: 32
latency-wait: 60
# slurm-status-command: squeue  # where the cluster keeps no accounts, and so `sacct` fails
# Only after a time limit, a node's failure or an unreachable server. Training resumes from its
# last epoch. SLURM itself puts a pre-empted job back in the queue.
retries: 10
slurm-requeue: true
# SLURM hands out the GPUs, so the login node's count must not limit the jobs.
resources:
  gpu: 1000
default-resources:
  runtime: 720  # minutes
  # slurm_partition: gpu
  # slurm_account: mylab
