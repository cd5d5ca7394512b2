"""From video to the paper's tables. Settings are in params.yaml; see docs/architecture.md."""

import sys

# In a checkout the code lies beside this file; after `protocat init` it is installed.
sys.path.insert(0, workflow.basedir)
from pipeline_steps import PROJECT

RULES = PROJECT / "workflow" / "rules"


include: RULES / "common.smk"
include: RULES / "prepare.smk"
include: RULES / "train.smk"
include: RULES / "evaluate.smk"
include: RULES / "publish.smk"


rule all:
    """Every table, figure, report and model."""
    default_target: True
    input:
        outputs_of(plan.outputs.values()),


rule shards:
    input:
        outputs_of(plan.shards),


rule runs:
    """Everything behind Table 1."""
    input:
        outputs_of(plan.runs),
