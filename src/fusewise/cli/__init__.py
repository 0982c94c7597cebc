"""The command line: parse, call, print. Nothing heavy is imported until a command runs."""

import gc
import os
import sys
import warnings
from pathlib import Path
from typing import Annotated

import typer

from fusewise import __version__
from fusewise.cli import assess, audit, demo, export, fit, monitor, predict, serve
from fusewise.errors import LEFT_OUT_OF_LIGHT, InputError, not_installed
from fusewise.registry import import_plugin

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    fit.fit,
    predict.predict,
    assess.evaluate,
    assess.compare,
    audit.audit,
    monitor.monitor,
    export.export,
    serve.serve,
    demo.demo,
):
    app.command()(command)


def _version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Show the version.")] = False,
    plugins: Annotated[
        list[Path] | None,
        typer.Option(
            "--plugin",
            envvar="FUSEWISE_PLUGINS",
            metavar="FILE_OR_MODULE",
            readable=False,
            help="Import Python code that registers a method or a kind of your own. Repeat it for several.",
        ),
    ] = None,
) -> None:
    """Turn a table of text, images, audio, video and numbers into a model that survives a bad modality."""
    for plugin in plugins or []:
        import_plugin(str(plugin))


def main() -> None:
    """A user's mistake ends in a line or two, and no traceback."""
    warnings.showwarning = lambda message, *_, **__: print(f"Warning: {message}", file=sys.stderr)
    gc.set_threshold(100_000)  # importing PyTorch makes a million objects, and none is garbage
    try:
        sys.exit(app(standalone_mode=False))
    except (KeyboardInterrupt, typer.Abort):
        sys.exit(130)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except typer.TyperException as error:
        print(error.format_message() if len(sys.argv) == 1 else f"Error: {error.format_message()}", file=sys.stderr)
        sys.exit(2)
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
    except ModuleNotFoundError as error:
        if error.name not in LEFT_OUT_OF_LIGHT:
            raise
        sys.exit(f"Error: {not_installed(error.name)}")
    finally:
        gc.freeze()  # or the interpreter would search them all on its way out
