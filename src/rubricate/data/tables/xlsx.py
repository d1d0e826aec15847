"""What an xlsx file says of a sheet beyond its values, which is all that calamine gives."""

import posixpath
import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

from rubricate.core.errors import InputError
from rubricate.core.value import Value
from rubricate.data.tables.records import MAX_DOCUMENT

MAX_CELLS = 50_000_000  # in the rectangle that a sheet's values span, all of which calamine holds in memory

_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,7})"[^<>]*(?<!/)>')
_WORKBOOK = "xl/workbook.xml"
# The formats that a file names only by number. The short dates, 14 and 22, depend on the reader's country.
_BUILT_IN = {
    "1": "0",
    "2": "0.00",
    "3": "#,##0",
    "4": "#,##0.00",
    "9": "0%",
    "10": "0.00%",
    "11": "0.00E+00",
    "5": "$#,##0;($#,##0)",
    "6": "$#,##0;($#,##0)",
    "7": "$#,##0.00;($#,##0.00)",
    "8": "$#,##0.00;($#,##0.00)",
    "12": "# ?/?",
    "13": "# ??/??",
    "15": "d-mmm-yy",
    "16": "d-mmm",
    "17": "mmm-yy",
    "18": "h:mm AM/PM",
    "19": "h:mm:ss AM/PM",
    "20": "h:mm",
    "21": "h:mm:ss",
    "45": "mm:ss",
    "46": "[h]:mm:ss",
    "37": "#,##0;(#,##0)",
    "38": "#,##0;(#,##0)",
    "39": "#,##0.00;(#,##0.00)",
    "40": "#,##0.00;(#,##0.00)",
}

Place = tuple[int, int]  # row and column, from 0


class SheetDetails(Value, frozen=True):
    formats: dict[Place, str] = {}  # of the numbers and dates that have one
    uncalculated: dict[Place, str] = {}  # formulas
    hidden_rows: set[int] = set()


def check_size(path: Path) -> None:
    """Refuse what calamine would run out of memory on."""
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_DOCUMENT:
            raise InputError(f"{path}: it unpacks to more than {MAX_DOCUMENT:,} bytes. Save it as CSV or JSON Lines.")
        for member in archive.namelist():
            if member.startswith("xl/worksheets/") and member.endswith(".xml"):
                _check_span(path, archive.read(member))


def _check_span(path: Path, xml: bytes) -> None:
    height = 0
    letters: set[bytes] = set()
    for cell in _FILLED_CELL.finditer(xml):
        letters.add(cell[1])
        height = max(height, int(cell[2]))
    width = max((_column_number(name.decode()) for name in letters), default=0)
    if width * height > MAX_CELLS:
        raise InputError(
            f"{path}: a sheet spans {height:,} rows and {width:,} columns, past the limit of {MAX_CELLS:,} cells. "
            "Delete any stray cell far from the table."
        )


def _column_number(letters: str) -> int:
    number = 0
    for letter in letters:
        number = number * 26 + ord(letter) - ord("A") + 1
    return number


def sheet_details(path: Path, name: str) -> SheetDetails | None:
    """None for a workbook of another format."""
    if not zipfile.is_zipfile(path):
        return None
    with zipfile.ZipFile(path) as archive:
        if _WORKBOOK not in archive.namelist():
            return None
        book = ElementTree.fromstring(archive.read(_WORKBOOK))
        # XlsxWriter, which pandas uses, stores 0 for every formula and asks the spreadsheet to calculate them.
        zero_is_stand_in = any(one.get("fullCalcOnLoad") in ("1", "true") for one in book.iterfind("{*}calcPr"))
        formats, details, row = _style_formats(archive), SheetDetails(), -1
        with archive.open(_sheet_member(archive, book, name)) as xml:
            for _, element in ElementTree.iterparse(xml):
                if element.tag.endswith("}row"):
                    row = int(element.get("r", row + 2)) - 1
                    _add_row(details, element, row, formats, zero_is_stand_in)
                    element.clear()
    return details


def _sheet_member(archive: zipfile.ZipFile, book: ElementTree.Element, name: str) -> str:
    ids = {
        value
        for sheet in book.iterfind("{*}sheets/{*}sheet")
        for key, value in sheet.items()
        if key.endswith("}id") and sheet.get("name") == name
    }
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next((link.get("Target", "") for link in links if link.get("Id") in ids), name)
    return posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")


def _style_formats(archive: zipfile.ZipFile) -> dict[str, str]:
    """The format codes, by the number of the style that a cell names."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    own = {one.get("numFmtId", ""): one.get("formatCode", "") for one in styles.iterfind("{*}numFmts/{*}numFmt")}
    codes = _BUILT_IN | own
    used = (codes.get(style.get("numFmtId", ""), "") for style in styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(index): code for index, code in enumerate(used) if code.lower() not in ("", "general", "@")}


def _add_row(
    details: SheetDetails, element: ElementTree.Element, row: int, formats: dict[str, str], zero_is_stand_in: bool
) -> None:
    if element.get("hidden") in ("1", "true"):
        details.hidden_rows.add(row)
    column = -1
    for cell in element:
        letters = cell.get("r", "").rstrip("0123456789")
        column = _column_number(letters) - 1 if letters else column + 1
        if cell.get("t", "n") not in ("n", "d"):
            continue
        if (formula := cell.find("{*}f")) is not None:
            value = cell.findtext("{*}v")
            if not value or (value == "0" and zero_is_stand_in):
                details.uncalculated[row, column] = f"={formula.text or ''}"
        if code := formats.get(cell.get("s", "0")):
            details.formats[row, column] = code
