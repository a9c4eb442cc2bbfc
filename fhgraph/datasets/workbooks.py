"""Excel's and OpenDocument's workbooks, through python-calamine, which is optional."""

import io
import zipfile
from typing import Any

from fhgraph.datasets import columns, compressed, unsupported
from fhgraph.datasets.columns import Columns
from fhgraph.datasets.dataset import Report
from fhgraph.errors import InputError, first_line

START = rb"PK\x03\x04|\xd0\xcf\x11\xe0"
SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

Sheet = list[tuple[list[str], str]]  # the header and each row below it, with where it is


def is_workbook(archive: zipfile.ZipFile) -> bool:
    return _is_open_document(archive) or any(
        n.startswith("xl/workbook.") for n in archive.namelist()
    )


def sheets(content: bytes, name: str, mapped: Columns, report: Report) -> dict[str, Sheet]:
    """The visible sheets that have the columns we need, or else that come nearest to it."""
    found = {}
    for title, lines in _visible(content, name, report).items():
        if lines:
            tried = [cells for cells, _ in lines[: columns.ABOVE_HEADER]]
            found[title] = lines[tried.index(min(tried, key=lambda cells: _rank(cells, mapped))) :]
    absent = {title: columns.lacked(lines[0][0], mapped) for title, lines in found.items()}
    misfit = {title: ("text" in fields, len(fields)) for title, fields in absent.items()}
    for title, fields in absent.items():
        # Sources may have a sheet of their own.
        if misfit[title] > min(misfit.values()) and fields != ["parent"]:
            report.pass_over(title)
            del found[title]
    return found


def _rank(cells: list[str], mapped: Columns) -> tuple[int, bool]:
    return len(columns.lacked(cells, mapped)), sum(map(bool, cells)) < 2


def _visible(content: bytes, name: str, report: Report) -> dict[str, Sheet]:
    try:
        archive = zipfile.ZipFile(io.BytesIO(content)) if content.startswith(b"PK") else None
        if archive:
            _check_zip(archive, name)
        import python_calamine as calamine
    except (zipfile.BadZipFile, NotImplementedError) as error:
        raise _unreadable(name, error) from error
    except ImportError:
        raise InputError(
            f"{name} is a workbook, which needs python-calamine: pip install python-calamine"
        ) from None
    found, tells_merges = {}, not (archive and _is_open_document(archive))
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        for about in book.sheets_metadata:
            title = f"{name}, sheet {about.name}"
            if about.visible != calamine.SheetVisibleEnum.Visible:
                report.pass_over(f"{title} (hidden)")
            elif about.typ == calamine.SheetTypeEnum.WorkSheet:
                sheet = book.get_sheet_by_name(about.name, load_merged_cells=tells_merges)
                found[title] = _lines(sheet, title, tells_merges)
    except calamine.CalamineError as error:
        raise _unreadable(name, error) from error
    return found


def _is_open_document(archive: zipfile.ZipFile) -> bool:
    return "META-INF/manifest.xml" in archive.namelist()


def _check_zip(archive: zipfile.ZipFile, name: str) -> None:
    if not is_workbook(archive):
        raise InputError(f"{name} {unsupported.ARCHIVE}")
    allowance = compressed.Allowance(name, "save its sheet as CSV UTF-8")
    allowance.spend(sum(member.file_size for member in archive.infolist()))


def _lines(sheet: Any, title: str, tells_merges: bool) -> Sheet:
    rows = sheet.to_python(preserve_errors=True)
    rows = [[cell if type(cell) is str else _text(cell) for cell in cells] for cells in rows]
    above, before = sheet.start or (0, 0)  # empty rows and columns
    for (top, left), (bottom, _) in (sheet.merged_cell_ranges or ()) if tells_merges else ():
        first, *others = rows[max(top - above, 0) : max(bottom - above + 1, 0)] or [[]]
        if top >= above and 0 <= (place := left - before) < len(first):
            for cells in others:  # one label, say, for several rows
                cells[place] = first[place]
    return [(cells, f"{title}, row {n}") for n, cells in enumerate(rows, above + 1) if any(cells)]


def _text(cell: Any) -> str:
    """As in a CSV file. A spreadsheet keeps 15 digits, so a longer number is shown as rounded."""
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, int | float):
        return f"{cell:.15G}"
    return str(getattr(cell, "value", cell))  # an error, such as #REF!, or a date


def _unreadable(name: str, error: Exception) -> InputError:
    return InputError(
        f"cannot read {name} as a workbook ({first_line(error)}); "
        "save it again as .xlsx without a password, or as CSV UTF-8"
    )
