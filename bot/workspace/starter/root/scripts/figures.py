"""Reads the figures of a CSV file exactly, for the skills that must not leave sums to a model."""

from __future__ import annotations

import csv
import io
import re
import sys
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path

from markdown_to_docx import read


def rows_of(path: Path, needed: Sequence[str]) -> list[dict[str, str]]:
    header, *rows = [row for row in csv.reader(io.StringIO(read(path))) if any(map(str.strip, row))] or [[]]
    header = [name.strip().lower() for name in header]
    if not rows or not set(needed) <= set(header):
        sys.exit(f"{path} needs the columns {','.join(needed)}, with commas, and at least one row.")
    for row in rows:
        if len(row) > len(header):
            sys.exit(f"The row “{row[0]}” has too many cells. Put quotes around a cell that has a comma.")
    return [
        {name: " ".join("".join(row[at : at + 1]).split()) for at, name in enumerate(header)} for row in rows
    ]


def number(typed: str) -> Decimal:
    if not re.fullmatch(r"-?\d{1,15}(?:\.\d+)?", typed):
        sys.exit(f"“{typed}” is not a plain number. Write it as 1250.50, with no sign for the unit.")
    return Decimal(typed)


def table(*rows: Sequence[str]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]])
