"""Errors, warnings and progress, on standard error and in the command line's own words."""

import errno
import re
import sys
import warnings
from io import TextIOWrapper
from typing import Any

import click

_FLAGS = {
    "sample_weight": "--weights",
    "random_state": "--seed",
    "n_jobs": "--jobs",
    "vim.TwoPhase": "--observed",
    "max_subsets": "--max-subsets",
    "max_size": "--max-size",
    "outcome_type": "--outcome-type",
}
_SAME = (
    "by|covariates|cv|repeats|inference|positive|horizon|breaks|kind|method|measure|strata|"
    "probability|exposure|landmark|censored|given"
)
_ARGUMENTS = "|".join(map(re.escape, _FLAGS))
# Quoted text comes first, so that users' own names are left alone.
_PYTHON = re.compile(
    rf"(?<!\w)'[^']*'|\b({_ARGUMENTS}|{_SAME})=(?:'(\w+)'|([\d.]*\d|None))?|\b({_ARGUMENTS})\b"
)


def in_flags(message: str) -> str:
    """A message of the library, with options in place of Python's arguments."""

    def flag(match: re.Match[str]) -> str:
        name, value = match[1] or match[4], match[2] or match[3]
        if name is None:
            return match[0]
        return _FLAGS.get(name, f"--{name}") + (f" {value}" if value else "")

    # Brackets hold what was run, as in "AUC (horizon=365)", rather than advice.
    parts = re.split(r"(\(\w+=[^()]*\))", message)
    return "".join(p if k % 2 else _PYTHON.sub(flag, p) for k, p in enumerate(parts))


def say(*lines: str) -> None:
    click.echo("\n".join(lines), err=True)


def _warn(message: Warning | str, *_: Any, **__: Any) -> None:
    say(f"Warning: {in_flags(str(message))}")


class Commands(click.Group):
    """Commands that answer a mistake with one line, not a traceback."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, TextIOWrapper):  # A console may lack a name's characters.
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            with warnings.catch_warnings():
                warnings.showwarning = _warn
                return super().invoke(ctx)
        except click.UsageError as error:
            raise click.UsageError(error.format_message()) from None
        except (ValueError, OSError) as error:
            if ctx.params["traceback"] or getattr(error, "errno", None) == errno.EPIPE:
                raise
            if isinstance(error, OSError) and error.filename:
                raise click.ClickException(f"{error.filename}: {error.strerror}.") from None
            raise click.ClickException(in_flags(str(error))) from None
