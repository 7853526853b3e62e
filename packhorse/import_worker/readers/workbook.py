"""xlsx workbooks."""

import csv
import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, time, timedelta
from decimal import Decimal
from typing import IO, Any, BinaryIO
from xml.etree.ElementTree import iterparse

from defusedxml import ElementTree as defused
from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.numbers import BUILTIN_FORMATS_MAX_SIZE
from openpyxl.styles.stylesheet import apply_stylesheet
from openpyxl.worksheet._reader import FORMULA_TAG, ROW_TAG, VALUE_TAG, WorkSheetParser

from packhorse.import_worker.readers.batch import (
    LONGEST_ROW,
    MOST_COLUMNS,
    Batch,
    BatchBuilder,
    Exact,
    Flawed,
    bad_data,
)
from packhorse.shared.files.endpoint import Tick
from packhorse.shared.model import Json

MOST_UNPACKED = 1 << 30
MOST_SHARED_TEXT = 48 << 20
"""A workbook keeps its distinct strings in one table, which has to be held in memory."""
_MOST_FOR_OTHER_PARTS = 8 << 20
_MOST_XML_FOR_A_ROW = 8 * LONGEST_ROW

warnings.filterwarnings("ignore", module="openpyxl")


def worksheets(file: BinaryIO, wanted: str | None, tick: Tick) -> list["Worksheet"]:
    """Loaded part by part, because `load_workbook` also reads through each sheet that states no size."""
    with _translated():
        reader: Any = ExcelReader(file, read_only=True, data_only=True, keep_links=False)
        if sum(part.file_size for part in reader.archive.infolist()) > MOST_UNPACKED:
            raise bad_data(f"The workbook unpacks to more than the limit of {MOST_UNPACKED >> 20:,} MiB.")
        archive, reader.archive = reader.archive, _Limited(reader.archive, _MOST_FOR_OTHER_PARTS)
        reader.read_manifest()
        reader.read_workbook()
        apply_stylesheet(reader.archive, reader.wb)
        reader.archive = _Limited(archive, MOST_SHARED_TEXT)
        reader.read_strings()
        reader.archive = archive
        parts = [
            (sheet, link.target)
            for sheet, link in reader.parser.find_sheets()
            if "chartsheet" not in link.Type
        ]
    chosen = [
        Worksheet(reader, sheet.name, part, tick)
        for sheet, part in parts
        if (sheet.name.strip().casefold() == wanted.casefold() if wanted else sheet.state == "visible")
    ]
    if not chosen:
        raise bad_data(
            f"format.sheet must name one of the sheets: {', '.join(sheet.name for sheet, _ in parts)}."
        )
    return chosen


class Worksheet:
    def __init__(self, reader: Any, name: str, part: str, tick: Tick) -> None:
        self._reader, self._part, self._tick = reader, part, tick
        self.format: Json = {"type": "xlsx", "sheet": name}
        book = reader.wb
        codes = dict(enumerate(book._number_formats, BUILTIN_FORMATS_MAX_SIZE))
        formats = (codes.get(style.numFmtId, "") for style in book._cell_styles)
        self._padding = {style: len(code) for style, code in enumerate(formats) if re.fullmatch("00+", code)}

    def batches(self, width: int | None = None) -> Iterator[Batch]:
        builder = BatchBuilder(typed=True)
        for number, row in self._rows():
            text = io.StringIO()
            csv.writer(text, lineterminator="").writerow(row)
            builder.add(row + [""] * ((width or 0) - len(row)), number, text.getvalue())
            if builder.is_full:
                yield builder.take()
        yield builder.take()

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        """The rows that hold anything. The sheet's stated dimensions are often wrong, and are not used."""
        book = self._reader.wb
        parser: Any = WorkSheetParser(
            self._part,
            self._reader.shared_strings,
            True,
            book.epoch,
            book._date_formats,
            book._timedelta_formats,
        )
        with _translated(), self._reader.archive.open(self._part) as part:
            # Entities are declared before the first element. Past that, the fast parser is safe.
            next(defused.iterparse(_RowLimited(part), ("start",), forbid_dtd=True))
            part.seek(0)
            source, parents = _RowLimited(part), []
            for event, element in iterparse(source, ("start", "end")):
                if event == "start":
                    parents.append(element)
                    continue
                parents.pop()
                if element.tag == ROW_TAG or 0 < len(parents) <= 2:
                    parents[-1].remove(element)
                    source.since_row = 0
                if element.tag == ROW_TAG:
                    self._tick()
                    number, cells = parser.parse_row(element)
                    parser.row_dimensions.clear()
                    if row := self._row(number, cells, element):
                        yield number, row

    def _row(self, number: int, cells: list[Json], element: Any) -> list[str]:
        row: list[str] = []
        for cell, xml in zip(cells, element, strict=True):
            uncalculated = (
                cell["data_type"] == "n" and xml.find(FORMULA_TAG) is not None and not xml.findtext(VALUE_TAG)
            )
            text = Flawed("a formula whose result was not saved") if uncalculated else self._text(cell)
            if text:
                if cell["column"] > MOST_COLUMNS:
                    raise bad_data(f"Row {number} has a value beyond the limit of {MOST_COLUMNS:,} columns.")
                row += [""] * (cell["column"] - len(row))
                row[cell["column"] - 1] = text
        if sum(map(len, row)) > LONGEST_ROW:
            raise bad_data(f"Row {number} is longer than the limit of {LONGEST_ROW:,} characters.")
        return row

    def _text(self, cell: Json) -> str:
        match value := cell["value"]:
            case None:
                return ""
            case str() if cell["data_type"] == "e":
                return Flawed(f"the spreadsheet error {value}")
            case bool():
                return str(value).lower()
            case int() | float() if abs(value) >= 10**15:
                return Flawed("a number with more digits than a spreadsheet keeps. Save it as text")
            case int() | float():
                # A spreadsheet shows 15 digits, which hides that 0.1 + 0.2 is not 0.3.
                return Exact(f"{Decimal(f'{value:.15g}'):f}".zfill(self._padding.get(cell["style_id"], 0)))
            case datetime() if value.time() == time(0):
                return value.date().isoformat()
            case timedelta():
                minutes, seconds = divmod(round(value.total_seconds()), 60)
                return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
        return str(value)


class _Limited:
    """An archive that refuses a part which is too large to be held."""

    def __init__(self, archive: zipfile.ZipFile, most: int) -> None:
        self._archive, self._most = archive, most
        self.namelist = archive.namelist

    def open(self, name: str) -> IO[bytes]:
        if self._archive.getinfo(name).file_size > self._most:
            raise bad_data(f"The workbook's {name} unpacks to more than the limit of {self._most >> 20} MiB.")
        return self._archive.open(name)

    def read(self, name: str) -> bytes:
        with self.open(name) as part:
            return part.read()


class _RowLimited:
    def __init__(self, part: IO[bytes]) -> None:
        self._part, self.since_row = part, 0

    def read(self, size: int = 1 << 16, /) -> bytes:
        self.since_row += size
        if self.since_row > _MOST_XML_FOR_A_ROW:
            raise bad_data(f"A row is longer than the limit of {LONGEST_ROW:,} characters.")
        return self._part.read(size)


@contextmanager
def _translated() -> Iterator[None]:
    """A damaged workbook makes zipfile, expat and openpyxl raise errors of almost any type."""
    try:
        yield
    except (
        zipfile.BadZipFile,
        zlib.error,
        SyntaxError,
        LookupError,
        ValueError,
        TypeError,
        AttributeError,
        EOFError,
        OSError,
        NotImplementedError,
    ) as error:
        raise bad_data(f"The file is not a readable xlsx workbook: {error}.") from error
