"""From video to the paper's tables. Settings are in params.yaml; see docs/architecture.md."""

import sys

# In a checkout the code lies beside this file; after `protocat init` it is installed.
sys.path.insert(0, workflow.basedir)
from pipeline_steps import PROJECT


include: PROJECT / "workflow" / "main.smk"


rule all:
    """Every table, figure, report and model that `methods` and `modalities` call for."""
    default_target: True
    input:
        target("all"),
