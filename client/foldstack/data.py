"""A competition's data, fetched on first use. Every frame has one row order: the competition's."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from foldstack.errors import Rejected, rejecting
from foldstack.files import scratch_folder
from foldstack.layouts import fetch_layout
from foldstack.lazy import np, pd
from foldstack.packing import source_of
from foldstack.resources import Resource
from foldstack_submissions.names import Side

if TYPE_CHECKING:
    from foldstack.splitter import SharedFolds
    from foldstack_submissions.layout import Layout

DATA_FILES = ("train.csv", "test.csv", "folds.csv", "sample_submission.csv")
_FLAGS = {"true": True, "false": False}


@dataclass(frozen=True, eq=False)
class Matrix:
    """A team's accepted predictions, a column for each member or for each of its classes."""

    oof: pd.DataFrame
    test: pd.DataFrame | None
    parents: list[int]  # the members' ids, which a model built on them declares


class CompetitionData(Resource):
    """The frames are copies, so that changing one in place cannot misalign a later submission."""

    api_route = "/competitions/{slug}"
    page_route = "/c/{slug}/"
    slug: str
    downloads: list[str]

    @cached_property
    def layout(self) -> Layout:
        from foldstack_submissions.layout import Layout

        with rejecting():
            return Layout.load(fetch_layout(self._connection, self.wait().slug))

    @property
    def classes(self) -> list[Any]:
        """The labels, typed as in `y`. In a binary task the last is the positive class."""
        return _typed(self.layout.classes)

    @property
    def y(self) -> pd.Series:
        layout = self.layout
        values = pd.Series(self.classes).to_numpy()[layout.truth.y] if layout.classes else layout.truth.y
        return pd.Series(values, name=layout.target_column, copy=True)

    @property
    def features(self) -> pd.DataFrame:
        """The training rows without id and target, nor any column that the test rows lack."""
        return self._features.copy()

    @property
    def test_features(self) -> pd.DataFrame | None:
        return self._test_features.copy() if self.layout.n_test else None

    @property
    def train(self) -> pd.DataFrame:
        """The id, as text, then the features and the target. Each of several id columns is typed as a feature."""
        layout = self.layout
        ids = self._id_columns("oof").drop(columns=layout.feature_columns, errors="ignore")
        frame = pd.concat([ids, self._features, self._train_only, self.y], axis=1)
        return frame[list(dict.fromkeys([*layout.id_columns("oof"), *layout.feature_columns, layout.target_column]))]

    @property
    def test(self) -> pd.DataFrame | None:
        if not self.layout.n_test:
            return None
        ids, features = self._id_columns("test"), self._test_features
        frame = pd.concat([ids.drop(columns=features.columns, errors="ignore"), features], axis=1)
        return frame[list(dict.fromkeys([*ids, *features]))]

    @property
    def folds(self) -> pd.DataFrame:
        """The id and `fold`, then `fold_2` and so on for repeats. -1 marks a row that is never scored."""
        folds = self.layout.truth.folds
        names = ["fold", *(f"fold_{repeat}" for repeat in range(2, folds.shape[1] + 1))]
        return pd.concat([self._id_columns("oof"), pd.DataFrame(folds, columns=names, copy=True)], axis=1)

    @property
    def cv(self) -> SharedFolds:
        from foldstack.splitter import SharedFolds

        return SharedFolds(self.layout)

    def matrix(self) -> Matrix:
        """What a level-2 model is trained on."""
        layout, members = self.layout, self._accepted()
        oof = self._parquet("matrix/oof").drop(columns=layout.id_columns("oof"))
        test = self._parquet("matrix/test").drop(columns=layout.id_columns("test")) if layout.n_test else None
        if members != self._accepted():
            raise Rejected.of("members_changed", "The team's members changed during the download. Ask again.")
        return Matrix(oof, test, members)

    def download(self, to: str | Path = ".") -> list[Path]:
        """Save the data, the folds and the sample submission in a folder, as CSV. The layout is kept for `check`."""
        fetch_layout(self._connection, self.wait().slug)
        names = [name for name in DATA_FILES if name in self.downloads]
        return [self._connection.download(f"{self.path}/{name}", Path(to) / name) for name in names]

    def _accepted(self) -> list[int]:
        return sorted(row["id"] for row in self._connection.get(f"{self.path}/team/leaderboard"))

    @cached_property
    def _features(self) -> pd.DataFrame:
        return self._table("features.parquet", self.layout.n_train)

    @cached_property
    def _test_features(self) -> pd.DataFrame:
        return self._table("test_features.parquet", self.layout.n_test)

    @cached_property
    def _train_only(self) -> pd.DataFrame | None:
        from foldstack_submissions.tables import read_frame

        names = [name for name in self.layout.feature_columns if name not in self._features]
        if not names:
            return None
        with scratch_folder() as folder, rejecting():
            path = self._connection.download(f"{self.path}/train.csv", folder / "train.csv")
            return read_frame(source_of(path))[names]

    def _table(self, name: str, rows: int) -> pd.DataFrame:
        return self._parquet(name) if name in self.downloads else pd.DataFrame(index=pd.RangeIndex(rows))

    def _parquet(self, name: str) -> pd.DataFrame:
        with scratch_folder() as folder:
            return pd.read_parquet(self._connection.download(f"{self.path}/{name}", folder / Path(name).name))

    def _id_columns(self, side: Side) -> pd.DataFrame:
        from foldstack_submissions.rows import wanted_rows

        return pd.DataFrame(
            {name: ids.to_pandas() for name, ids in wanted_rows(self.layout, side).index.columns.items()}
        )


def _typed(labels: list[str]) -> list[Any]:
    """Whole numbers or flags if all labels are such, as pandas would read them, and else text."""
    from foldstack_submissions.labels import as_number

    if len({label.casefold() for label in labels} & _FLAGS.keys()) == len(labels):
        return [_FLAGS[label.casefold()] for label in labels]
    numbers = np.array([as_number(label) for label in labels], dtype=float)
    distinct = len(np.unique(numbers)) == len(labels)
    whole = np.all((numbers == np.rint(numbers)) & (np.abs(numbers) < 2**53))
    return numbers.astype(np.int64).tolist() if distinct and whole else list(labels)
