"""Debian 12 has Python 3.11.2, where two features of the language give wrong results without an error."""

import ast
import re
from pathlib import Path

TOP = Path(__file__).parents[1]


def places(is_wanted):
    return [
        f"{file.relative_to(TOP)}:{node.lineno}"
        for file in sorted((TOP / "bot").rglob("*.py"))
        for node in ast.walk(ast.parse(file.read_text()))
        if is_wanted(node)
    ]


def test_no_group_in_a_pattern_repeats_possessively():
    """A repeat that fails halfway keeps what it has read. An atomic group does the same job rightly."""
    assert not places(
        lambda node: isinstance(node, ast.Constant) and re.search(r"(?<!\\)\)[*+?]\+", str(node.value))
    )


def test_nothing_is_raised_from_an_except_star():
    """It would be wrapped in a group, which the caller's `except` then misses."""
    assert not places(
        lambda node: (
            isinstance(node, ast.TryStar)
            and any(isinstance(inner, ast.Raise) for handler in node.handlers for inner in ast.walk(handler))
        )
    )
