"""Limits on input, each above what trusts really bring. docs/records.md states them."""

MB = 1024 * 1024

FILE_BYTES = 100 * 1024 * MB
# A compressed file may unpack to this many times its size, or to the allowance if that is more.
UNPACKED_RATIO = 500
UNPACKED_ALLOWANCE = 128 * MB
# A workbook's sheet, a FHIR bundle and a flat table are each held in memory whole.
WORKBOOK_BYTES = 1024 * MB
SHEET_CELLS = 30_000_000
BUNDLE_BYTES = 256 * MB
TABLE_BYTES = 2048 * MB
ROW_BYTES = 16 * MB
COLUMNS = 5_000
NESTING = 100
TEXT_CHARACTERS = 2_000_000
KEY_CHARACTERS = 256

# A file is given up once this many rows are refused with none sound.
HOPELESS_ROWS = 100_000

BATCH_ROWS = 50_000
BATCH_BYTES = 4 * MB


def size(count: int) -> str:
    return f"{count // (1024 * MB)} GB" if count >= 1024 * MB else f"{count // MB} MB"


LONG_ROW = f"is longer than the limit of {size(ROW_BYTES)} for a row"
