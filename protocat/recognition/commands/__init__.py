"""Commands that teach and recognise words. Each imports what it needs, so that --help is quick."""

import typer

from protocat.recognition.commands import listening, teaching

app = typer.Typer()
app.add_typer(teaching.app)
app.add_typer(listening.app)
