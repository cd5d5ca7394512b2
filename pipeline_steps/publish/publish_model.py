"""Copy the exported bundle to results/models/, so that a return to old settings costs nothing."""

import shutil

from pipeline_steps.step import Step, run


def publish_model(step: Step) -> None:
    bundle = step.inputs["export"]
    folder = step.out / "models" / bundle.corpus
    for name in bundle.manifest.content["files"]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(bundle.file(name), folder / name)


if __name__ == "__main__":
    run(publish_model)
