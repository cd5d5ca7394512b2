"""Stand-ins for the programs of a cluster and of a GPU's driver."""

import os

# Each node's task, side by side on this machine.
SRUN = """
echo "$@" > srun.txt
while [ "${1#--}" != "$1" ]; do shift; done
"$@" & "$@" && wait $!
"""


def with_programs(folder, **scripts):
    """An environment in which these shell scripts are the programs of their names."""
    (folder / "bin").mkdir(exist_ok=True)
    for name, script in scripts.items():
        (path := folder / "bin" / name.replace("_", "-")).write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
    return os.environ | {"PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"}


def two_nodes(folder):
    """As inside a job, where Snakemake leaves nothing of SLURM's but the id."""
    return with_programs(folder, srun=SRUN) | {"SLURM_JOB_ID": "7"}
