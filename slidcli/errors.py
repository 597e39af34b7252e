"""Exceptions for invalid input, message formatting, and checks for optional dependencies."""

import difflib
import importlib.util
import re
import shlex
import sys
from collections.abc import Iterable
from typing import SupportsInt

# An extra that is not listed provides one module with the extra's name.
_MODULES_BY_EXTRA = {"neural": ["torch", "transformers"], "cluster": ["distributed"]}


class InputError(ValueError):
    """An invalid config or input. The message names the cause and the fix; the exit code is 2."""


class UnusableClipError(InputError):
    """A clip that cannot be processed. A batch records the reason and continues.

    Args:
        reason: The error message.
        reason_code: The code of the rejection in the clip's prediction.
    """

    def __init__(self, reason: str, reason_code: str = "unreadable") -> None:
        super().__init__(reason)
        self.reason_code = reason_code


def format_names(names: Iterable[object], max_count: int = 8) -> str:
    """Join the first `max_count` names with commas, and append the number omitted."""
    name_strings = [str(name) for name in names]
    omitted_count = len(name_strings) - max_count
    suffix = f" and {omitted_count} more" if omitted_count > 0 else ""
    return ", ".join(name_strings[:max_count]) + suffix


def format_count(count: SupportsInt, noun: str, plural: str | None = None) -> str:
    """Return `count` followed by `noun` if it is 1, and else by `plural` (default: noun + "s")."""
    number = int(count)
    return f"{number} {noun}" if number == 1 else f"{number} {plural or noun + 's'}"


def suggest_name(invalid_name: str, valid_names: Iterable[str]) -> str:
    """Return a message that lists `valid_names` and suggests the closest to `invalid_name`."""
    names_by_lowercase = {name.lower(): name for name in valid_names}
    matches = difflib.get_close_matches(invalid_name.lower(), names_by_lowercase, n=1, cutoff=0.5)
    choices = f"Valid: {format_names(names_by_lowercase.values(), max_count=40)}."
    if not matches:
        return choices
    return f"Did you mean '{names_by_lowercase[matches[0]]}'? {choices}"


def has_extra(extra: str) -> bool:
    """Return whether the modules of the optional dependency group `extra` are installed."""
    module_names = _MODULES_BY_EXTRA.get(extra, [extra])
    return all(importlib.util.find_spec(module_name) for module_name in module_names)


def build_install_command(extra: str) -> str:
    """Return the pip command that installs the packages of `extra`.

    The command lists the packages, so that it does not depend on how slid was installed.
    """
    from importlib import metadata

    try:
        requirements = metadata.requires("slidcli") or []
    except metadata.PackageNotFoundError:  # running from the source directory
        requirements = []
    packages = []
    for requirement in requirements:
        package, _, marker = requirement.partition(";")
        if re.search(f"['\"]{extra}['\"]", marker):
            packages.append(package.strip())
    return shlex.join([sys.executable, "-m", "pip", "install", *(packages or [f".[{extra}]"])])


def require_extra(extra: str, purpose: str) -> None:
    """Raise `InputError` unless `extra` is installed. `purpose` is the subject of the message."""
    if not has_extra(extra):
        command = build_install_command(extra)
        raise InputError(f"{purpose} needs the '{extra}' extra. Run: {command}")
