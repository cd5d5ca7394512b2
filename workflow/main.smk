report: "report/workflow.rst"


include: "rules/common.smk"


rule shards:
    input:
        target("shards"),


rule runs:
    """Everything behind Table 1."""
    input:
        target("runs"),


rule model:
    """The model for enrolment, and nothing else under results/."""
    input:
        target("model"),


include: "rules/prepare.smk"
include: "rules/train.smk"
include: "rules/evaluate.smk"
include: "rules/publish.smk"
