"""Turns Markdown into a Word file, and into a PDF where LibreOffice is installed. It needs only Python 3.9.

    python3 markdown_to_docx.py report.md [--pdf] [--colour 1A7160]

It knows headings, paragraphs, lists, quotes, tables, **bold**, *italic*, and `---` as a page break.
"""

from __future__ import annotations

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from xml.sax.saxutils import escape

_SCHEMAS = "http://schemas.openxmlformats.org"
_W = f'xmlns:w="{_SCHEMAS}/wordprocessingml/2006/main"'
_PARTS = ("document.main", "styles", "numbering")
_PAGE = '<w:sectPr><w:pgSz w:w="11906" w:h="16838"/><w:pgMar w:top="1300" w:right="1300" w:bottom="1300" w:left="1300"/></w:sectPr>'
_ITEM = re.compile(r"( *)([-*]|\d+[.)]) +(.*)")
_FIGURE = re.compile(r"\**[-+−]?\D{0,4}[\d.,]+ ?(?:%|points|\w{3})?\**|–|new")


def _runs(words: str, bold: bool = False) -> str:
    words = re.sub(r"\[([^\]]+)\]\((\S+)\)", r"\1 (\2)", re.sub(r"[\x00-\x08\x0b-\x1f]", "", words))
    runs = []
    for number, part in enumerate(re.split(r"(\*\*.+?\*\*|(?<!\w)\*\S(?:.*?\S)?\*(?!\w))", words)):
        mark = "" if number % 2 == 0 else "b" if part.startswith("**") else "i"
        looks = "<w:b/>" * (bold or mark == "b") + "<w:i/>" * (mark == "i")
        runs.append(
            f'<w:r><w:rPr>{looks}</w:rPr><w:t xml:space="preserve">{escape(part.strip("*") if mark else part)}</w:t></w:r>'
        )
    return "".join(runs)


def _paragraph(words: str, style: str = "Normal", more: str = "", bold: bool = False) -> str:
    return f'<w:p><w:pPr><w:pStyle w:val="{style}"/>{more}</w:pPr>{_runs(words, bold)}</w:p>'


def _table(lines: list[str]) -> str:
    rows = [
        [cell.strip().replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", line.strip().strip("|"))]
        for line in lines
    ]
    rows = [row for row in rows if not all(re.fullmatch(r":?-+:?", cell) for cell in row)]
    count = max(map(len, rows))
    rows = [row + [""] * (count - len(row)) for row in rows]
    weights = [min(40, 4 + max(len(row[at]) for row in rows)) for at in range(count)]
    body = (
        "<w:tblGrid>"
        + "".join(f'<w:gridCol w:w="{9300 * weight // sum(weights)}"/>' for weight in weights)
        + "</w:tblGrid>"
    )
    has_figures = [
        at > 0 and all(not row[at] or _FIGURE.fullmatch(row[at]) for row in rows[1:]) for at in range(count)
    ]
    for row in rows:
        cells = (
            _paragraph(cell, "Cell", '<w:jc w:val="right"/>' * has_figures[at], row is rows[0])
            for at, cell in enumerate(row)
        )
        body += (
            "<w:tr>"
            + "<w:trPr><w:tblHeader/></w:trPr>" * (row is rows[0])
            + "".join(f"<w:tc>{cell}</w:tc>" for cell in cells)
            + "</w:tr>"
        )
    rules = "".join(f'<w:{side} w:val="single" w:sz="4" w:color="CCCCCC"/>' for side in ("bottom", "insideH"))
    return f'<w:tbl><w:tblPr><w:tblW w:w="5000" w:type="pct"/><w:tblBorders>{rules}</w:tblBorders></w:tblPr>{body}</w:tbl><w:p/>'


def _body(markdown: str) -> tuple[str, int]:
    """Also how many lists it has. Each numbered one counts from one."""
    parts, lists = [], 1
    blocks = r"(?m)(?:^\|.*\n)+|^#.*\n|^---\n|^ *(?:[-*]|\d+[.)]) .*\n(?:^ +(?![-*] |\d+[.)] )\S.*\n)*|(?:^(?![|#]| *(?:[-*]|\d+[.)]) |---\n) *\S.*\n)+"
    for block in re.findall(blocks, markdown + "\n"):
        words = " ".join(line.strip() for line in block.splitlines())
        if block[0] == "|":
            parts.append(_table(block.splitlines()))
        elif heading := re.match(r"(#+) +(.*)", words):
            parts.append(
                _paragraph(heading[2], ("Title", "Heading1", "Heading2")[min(3, len(heading[1])) - 1])
            )
        elif words == "---":
            parts.append('<w:p><w:r><w:br w:type="page"/></w:r></w:p>')
        elif item := _ITEM.match(words):
            lists += item[2][:-1] == "1"
            number = lists if item[2][0].isdigit() else 1
            level = f'<w:numPr><w:ilvl w:val="{int(block[0] == " ")}"/><w:numId w:val="{number}"/></w:numPr>'
            parts.append(_paragraph(item[3], "ListParagraph", level))
        else:
            parts.append(
                _paragraph(re.sub(r"(?:^| )> ", " ", words).strip(), "Quote")
                if words[0] == ">"
                else _paragraph(words)
            )
    return "".join(parts), lists


def _styles(colour: str) -> str:
    def style(name: str, size: int, before: int, after: int, more: str = "", looks: str = "") -> str:
        return (
            f'<w:style w:type="paragraph" w:styleId="{name.title().replace(" ", "")}"><w:name w:val="{name}"/>'
            f'<w:pPr>{"<w:keepNext/>" * (size > 22)}<w:spacing w:before="{before}" w:after="{after}" w:line="276" w:lineRule="auto"/>{more}</w:pPr>'
            f'<w:rPr><w:rFonts w:ascii="Calibri" w:hAnsi="Calibri"/>{looks}<w:sz w:val="{size}"/></w:rPr></w:style>'
        )

    strong = f'<w:b/><w:color w:val="{colour}"/>'
    return "".join(
        [
            style("Normal", 22, 0, 140),
            style("Title", 48, 0, 240, looks=strong),
            style("heading 1", 30, 360, 100, '<w:outlineLvl w:val="0"/>', strong),
            style("heading 2", 24, 240, 80, '<w:outlineLvl w:val="1"/>', strong),
            style("List Paragraph", 22, 0, 60),
            style("Quote", 22, 80, 160, '<w:ind w:left="500"/>', "<w:i/>"),
            style("Cell", 20, 60, 60),
        ]
    )


def _numbering(lists: int) -> str:
    def kind(number: int) -> str:
        levels = (
            f'<w:lvl w:ilvl="{level}"><w:start w:val="1"/><w:numFmt w:val="{"decimal" if number > 1 else "bullet"}"/>'
            f'<w:lvlText w:val="{f"%{level + 1}." if number > 1 else "•"}"/>'
            f'<w:pPr><w:ind w:left="{400 * (level + 1)}" w:hanging="300"/></w:pPr></w:lvl>'
            for level in (0, 1)
        )
        return f'<w:abstractNum w:abstractNumId="{number}">{"".join(levels)}</w:abstractNum>'

    numbers = range(1, lists + 1)
    return "".join(map(kind, numbers)) + "".join(
        f'<w:num w:numId="{n}"><w:abstractNumId w:val="{n}"/></w:num>' for n in numbers
    )


def _relations(targets: dict[str, str]) -> str:
    each = (
        f'<Relationship Id="{kind}" Type="{_SCHEMAS}/officeDocument/2006/relationships/{kind}" Target="{target}"/>'
        for kind, target in targets.items()
    )
    return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{"".join(each)}</Relationships>'


def write_docx(markdown: str, target: Path, colour: str) -> None:
    (body, lists), kind = _body(markdown), "application/vnd.openxmlformats"
    types = "".join(
        f'<Override PartName="/word/{part.split(".")[0]}.xml" ContentType="{kind}-officedocument.wordprocessingml.{part}+xml"/>'
        for part in _PARTS
    )
    types = f'<Default Extension="rels" ContentType="{kind}-package.relationships+xml"/>{types}'
    parts = {
        "[Content_Types].xml": f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">{types}</Types>',
        "_rels/.rels": _relations({"officeDocument": "word/document.xml"}),
        "word/_rels/document.xml.rels": _relations({"styles": "styles.xml", "numbering": "numbering.xml"}),
        "word/document.xml": f"<w:document {_W}><w:body>{body}{_PAGE}</w:body></w:document>",
        "word/styles.xml": f"<w:styles {_W}>{_styles(colour)}</w:styles>",
        "word/numbering.xml": f"<w:numbering {_W}>{_numbering(lists)}</w:numbering>",
    }
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, f'<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n{content}')


def read(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        sys.exit(f"{path} cannot be read as UTF-8: {error}")


def main(mark: str = "", table_from: Callable[[Path], str] | None = None) -> None:
    """A skill's script gives `mark`, the line that is replaced by the table which it works out from a CSV file."""
    parser = argparse.ArgumentParser()
    parser.add_argument("markdown", type=Path)
    if table_from:
        parser.add_argument("csv", type=Path)
    parser.add_argument("--pdf", action="store_true")
    parser.add_argument("--colour", default="1A7160", help="of the headings")
    given = parser.parse_args()
    markdown, target, colour = (
        read(given.markdown),
        given.markdown.with_suffix(".docx"),
        given.colour.lstrip("#"),
    )
    if not re.fullmatch(r"[0-9A-Fa-f]{6}", colour):
        sys.exit("Give the colour as six hexadecimal digits.")
    if table_from:
        if mark not in markdown:
            sys.exit(f"{given.markdown} needs a line {mark}, where the table goes.")
        print(table := table_from(given.csv))
        markdown = markdown.replace(mark, f"\n{table}\n")
    if unfinished := re.findall(r"\[CHECK[^\]]*\]|\{\{.*?\}\}", markdown):
        sys.exit(f"It is not ready for a client, since it still has {', '.join(unfinished)}.")
    write_docx(markdown, target, colour)
    print(f"Wrote {target}")
    if given.pdf:
        if not shutil.which("soffice"):
            sys.exit("A PDF needs LibreOffice, which is not installed. The Word file is there.")
        with tempfile.TemporaryDirectory() as profile:
            flags = [f"-env:UserInstallation={Path(profile).as_uri()}", "--headless", "--convert-to", "pdf"]
            subprocess.run(
                ["soffice", *flags, "--outdir", target.parent, target.resolve()],
                check=True,
                stdout=subprocess.DEVNULL,
            )
        print(f"Wrote {target.with_suffix('.pdf')}")


if __name__ == "__main__":
    main()
