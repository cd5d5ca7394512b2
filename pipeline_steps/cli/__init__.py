"""The `protocat` command. Commands import what they need when run, so that --help is quick."""

import sys

import typer

from pipeline_steps.cli import compare, doctor, project, results, stages, version
from protocat.errors import InputError
from protocat.recognition import commands as words

app = typer.Typer(
    help="Teach a model words from lips and sound, and look after the pipeline's folder.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.add_typer(words.app)
app.add_typer(project.app)
app.add_typer(doctor.app)
app.add_typer(results.app)
app.add_typer(compare.app)
app.add_typer(stages.app)
app.callback()(version.option)


def main() -> None:
    try:
        app()
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
