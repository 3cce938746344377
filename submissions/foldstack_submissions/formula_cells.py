"""Ids and labels go out as typed, to everyone, in files that people open in a spreadsheet. So none may be a formula."""

import pyarrow as pa
import pyarrow.compute as pc

from foldstack_stacking.problems import Problem

from .layout import Layout
from .wording import EXAMPLES, counted, examples, quoted, refuse_if

# Under some locales a semicolon starts a new cell. Japanese spreadsheets take the full-width signs too.
_CELL_START = r"(?:^|[;\t\r\n])[\s\x22]*"
_EQUALS, _SIGN = r"[=\x{FF1D}]", r"[-+@\x{FF0B}\x{FF0D}\x{FF20}]"
_OPERAND = r"(?:\d+(?:[.,]\d+)?%?|\$?[A-Za-z]{1,3}\$?\d{1,7})"
_FORMULAS = (
    rf"{_EQUALS}\s*[^\s<>=]",
    # A sign alone, or before a number or a word, is ordinary: -1, +, -ve, @ada, a video's id -x7_Qa.
    rf"{_SIGN}+\s*(?:[(\x22={{]|.*[A-Za-z][\w.]*\s*\(|.*\|.*!|\S+![$A-Za-z])",  # a call, or a link to elsewhere
    rf"{_SIGN}+\s*\$?[A-Za-z]{{1,3}}\$?\d{{1,7}}$",  # a reference to a cell
    rf"{_SIGN}+\s*{_OPERAND}(?:\s*[-+*/^&:=<>]+\s*{_OPERAND})+$",  # arithmetic
)
_FORMULA = f"{_CELL_START}(?:{'|'.join(_FORMULAS)})"


def refuse_formulas(layout: Layout) -> None:
    indexes = {"training": layout.train_index, "test": layout.test_index}
    names = [*layout.id_columns("oof"), *layout.id_columns("test"), layout.target_column, *layout.feature_columns]
    places = {
        "Among the column names": pa.array(dict.fromkeys([*names, *(layout.sample.header if layout.sample else ())])),
        f"Among the labels under {quoted([layout.target_column])}": pa.array(layout.classes, pa.string()),
    } | {
        f"Among the {side} ids under {quoted([name])}": ids
        for side, index in indexes.items()
        if index is not None and not index.numbered
        for name, ids in index.columns.items()
    }
    problems = []
    for place, texts in places.items():
        found = texts.filter(pc.match_substring_regex(texts, _FORMULA))
        if len(found):
            shown = examples(found[:EXAMPLES].to_pylist())
            message = (
                f"{place}, a spreadsheet would run {counted(len(found), 'value')} as a formula, such as "
                f"{quoted(shown)}, and every member downloads them. Start each with a letter, as x=1 does."
            )
            problems.append(Problem("formula_in_cell", message, len(found), shown))
    refuse_if(problems)
