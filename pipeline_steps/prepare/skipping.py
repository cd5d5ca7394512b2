"""The clips that are missing or unreadable, which are listed and allowed up to a share."""

from pipeline_steps.corpora import adapter_of
from pipeline_steps.specs.prepare import CorpusSpec
from protocat.errors import InputError


def refuse_too_many(skipped: list[dict[str, str]], total: int, spec: CorpusSpec) -> None:
    if total and len(skipped) <= spec.max_skipped * total:
        return
    adapter = adapter_of(spec)
    examples = "".join(f"\n  {problem['clip']}: {problem['cause']}" for problem in skipped[-5:])
    raise InputError(
        f"{adapter.raw}: {len(skipped)} of {total} clips are missing or unreadable, which is more "
        f"than `max_skipped` ({spec.max_skipped:.0%}) allows. Among them:{examples}\n"
        f"{adapter.layout}"
    )
