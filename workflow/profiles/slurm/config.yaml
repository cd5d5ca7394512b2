# snakemake --profile workflow/profiles/slurm, or SNAKEMAKE_PROFILE for `dvc repro`.
executor: slurm
jobs: 32
latency-wait: 60
# A job that hits its time limit is submitted again, and resumes from its last epoch.
retries: 10
# SLURM hands out the GPUs, so the login node's count must not limit the jobs.
resources:
  gpu: 1000
default-resources:
  runtime: 720  # minutes
  # slurm_partition: gpu
  # slurm_account: mylab
