"""The tables that other modelling tools write. Their names tell a prediction from settings and standard errors."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from .class_columns import Group


@dataclass(frozen=True)
class Tool:
    """Each field holds patterns for column names. Those of a set of class columns are joined by tabs."""

    marks: tuple[str, ...]  # a file with a column for each of these is the tool's
    predictions: tuple[str, ...]  # best first, since a tool may write one prediction in several forms
    folds: str = ""


CARET = Tool(("pred", "obs", "rowIndex|Resample"), (r".+\t.+", "pred"), "Resample")
TIDYMODELS = Tool((r"\.pred(_.+)?",), (r"\.pred_.+\t.+", r"\.pred", r"\.pred_(?!class$).+", r"\.pred_class"))
MLR = Tool(("response", r"truth|row_ids|se|prob\..+"), (r"prob\..+", "response"), "iter|iteration")
PYCARET = Tool(("prediction_label",), ("prediction_score.*", "prediction_label"))
PYCARET_2 = Tool(("Label", "Score(_.+)?"), ("Score.*", "Label"))
CATBOOST = Tool(
    ("(RawFormulaVal|(Log)?Probability)(:Class=.+)?", "SampleId|DocId|RawFormulaVal.*|.+:Class=.+"),
    ("Probability.*", "RawFormulaVal.*|Exponent", "LogProbability.*", "Class"),
)
TOOLS = (CARET, TIDYMODELS, MLR, PYCARET, PYCARET_2, CATBOOST)


def tool_of(columns: Collection[str]) -> Tool | None:
    def has(mark: str) -> bool:
        return any(re.fullmatch(mark, name) for name in columns)

    return next((tool for tool in TOOLS if all(map(has, tool.marks))), None)


def own_predictions(tool: Tool, groups: Sequence[Group]) -> list[Group]:
    for pattern in tool.predictions:
        if found := [group for group in groups if re.fullmatch(pattern, "\t".join(group.columns))]:
            return found
    return []
