"""Cells of a CSV file that a spreadsheet shows as text, and never runs as a formula."""

import re

# Leading apostrophes count too, so that the one added here can always be taken off again.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+@]|\s*-(?!\d+(?:\.\d+)?\Z))")


def safe_cell(value: object) -> str:
    """A number, such as Kaggle's id -1, stays as it is."""
    text = str(value)
    return f"'{text}" if _FORMULA.match(text) else text


def plain_cell(cell: str) -> str:
    """Undoes `safe_cell`."""
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell
