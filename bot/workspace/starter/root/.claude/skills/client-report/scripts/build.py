"""python3 build.py report.md figures.csv [--pdf]. The columns are metric, now, before, target, unit and better."""

import sys
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).absolute().parents[4] / "scripts"))
from figures import number, rows_of, table
from markdown_to_docx import main


def line(row: dict[str, str]) -> list[str]:
    unit, better = row.get("unit", ""), row.get("better", "").lower() or "higher"
    if better not in ("higher", "lower"):
        sys.exit(f"“{better}” must be higher or lower.")
    now, before, target = (
        number(row[name]) if row.get(name) else None for name in ("now", "before", "target")
    )
    if now is None or before is None:
        change = "–"
    elif unit == "%":  # From 2% to 3% is one point, and not 50%.
        change = f"{now - before:+.1f} points"
    else:
        change = f"{(now - before) / abs(before):+.1%}" if before else "new" if now else "–"
    verdict = (
        ""
        if now is None or target is None
        else "met"
        if (now >= target if better == "higher" else now <= target)
        else "missed"
    )
    shown = [
        "–" if value is None else f"{value:,}{unit if unit == '%' else ' ' + unit}".strip()
        for value in (now, before, target)
    ]
    return [row["metric"], *shown[:2], change, f"{shown[2]}, {verdict}".removesuffix(", ")]


def results(path: Path) -> str:
    return table(
        ["", "This month", "Last month", "Change", "Target"],
        *map(line, rows_of(path, ["metric", "now", "before"])),
    )


main("{{figures}}", results)
