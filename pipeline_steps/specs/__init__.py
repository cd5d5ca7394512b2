"""What each step is told: one typed record for each rule, from which the job's key is made."""

from pipeline_steps.specs import evaluate, prepare, publish, train
from pipeline_steps.specs.base import Spec

# By rule, in the order of the flow.
SPECS: dict[str, type[Spec]] = {
    kind.rule(): kind for stage in (prepare, train, evaluate, publish) for kind in stage.STEPS
}
