"""The record of `protocat keep`: which finished results stand in for those of newer code.

It is a file for git, so that a colleague's clone finds the same runs. No run is changed.
"""

import json
from datetime import date
from typing import Any

from pipeline_steps.store.manifest import Manifest
from pipeline_steps.store.places import KEPT
from protocat.errors import InputError
from protocat.files import write_text

FORMAT = 1


class Kept:
    def __init__(self) -> None:
        # Each has a `date`, the hashes of the `code` then, and `results`: new names with old ones.
        self.entries: list[dict[str, Any]] = []
        try:
            if KEPT.exists():
                content = json.loads(KEPT.read_bytes())
                if content["format"] > FORMAT:
                    raise InputError(f"{KEPT}: made by a newer Proto-CAT; upgrade to read it")
                self.entries = content["entries"]
            self.stand_ins = {new: old for e in self.entries for new, old in e["results"].items()}
        except (json.JSONDecodeError, UnicodeError, KeyError, TypeError, AttributeError):
            raise InputError(
                f"{KEPT}: damaged; restore it from git, or delete it and run `protocat keep`"
            ) from None
        self.latest = {old: entry for entry in self.entries for old in entry["results"].values()}

    def stand_in(self, name: str) -> str:
        return self.stand_ins.get(name, name)

    def accepted_code(self, manifest: Manifest) -> dict[str, str]:
        """The hashes of the code that made a result or, if it was kept since, of the code then."""
        made_with = manifest.content["code"]
        if (entry := self.latest.get(manifest.name)) is None:
            return made_with
        is_older_layout = manifest.content["format"] == 1
        return {m: h for m, h in entry["code"].items() if m in made_with or is_older_layout}

    def record(self, results: dict[str, str], code: dict[str, str]) -> None:
        entry = {"date": date.today().isoformat(), "results": results, "code": code}
        content = {"format": FORMAT, "entries": [*self.entries, entry]}
        write_text(KEPT, json.dumps(content, indent=1) + "\n")
