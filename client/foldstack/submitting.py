"""Every way to hand a model's work in."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from foldstack.connection import Json
from foldstack.data import CompetitionData
from foldstack.errors import Rejected, rejecting
from foldstack.files import scratch_folder
from foldstack.lazy import alignment, folders, frames, np, pd
from foldstack.packing import Data, existing_file, is_path, pack_predictions
from foldstack.progress import progress_bar
from foldstack.submissions import Batch, DryRun, Submission
from foldstack_submissions.names import Side
from foldstack_submissions.wording import join_names

if TYPE_CHECKING:
    from foldstack_stacking.truth import Array

Parents = Iterable[Submission | int | str]
TestFrom = Literal["folds", "refit"]


def reading_options(columns: str | Sequence[str] | None, options: Mapping[str, str] | None) -> dict[str, str]:
    chosen = {"columns": columns if isinstance(columns, str) else join_names(map(str, columns))} if columns else {}
    return {**(options or {}), **chosen}


class Submitting(CompetitionData):
    def submit(
        self,
        name: str,
        oof: Data,
        test: Data = None,
        *,
        columns: str | Sequence[str] | None = None,
        options: Mapping[str, str] | None = None,
        parents: Parents = (),
        notes: str = "",
        code_url: str = "",
    ) -> Submission:
        """Upload predictions: paths, arrays, Series or DataFrames. Call `.wait()` for the verdict.

        Arrays go by position in the order of `train` and `test`, with class columns in the order of `predict_proba`.
        A Series or a DataFrame is aligned by its id column, or else by its index.
        `parents` are the submissions, ids or names that a level-2 model is built on.
        """
        form = {
            "name": name,
            "notes": notes,
            "code_url": code_url,
            "parents": ",".join(map(str, self._parent_ids(parents))),
        }
        body = self._send("submissions", form, oof, test, reading_options(columns, options))
        return Submission(self._connection, body)

    def dry_run(
        self,
        oof: Data,
        test: Data = None,
        *,
        columns: str | Sequence[str] | None = None,
        options: Mapping[str, str] | None = None,
    ) -> DryRun:
        """Score and screen predictions, keeping nothing and using no quota."""
        return DryRun(self._connection, self._send("dry-runs", {}, oof, test, reading_options(columns, options)))

    def submit_many(self, oof: Data, test: Data = None) -> Batch:
        """Upload a folder or a zip of pairs of files, or a pair of wide tables with a column for each model."""
        with scratch_folder() as folder, rejecting():
            if is_path(oof) and Path(oof).is_dir():
                oof = folders.pack_folder(Path(oof), folder)
            if is_path(test) and Path(test).is_dir():
                raise Rejected.of("bad_folder", "Give one folder that holds both the out-of-fold and the test files.")
            return Batch(self._connection, self._send("batches", {}, oof, test, {}))

    def submit_model(
        self,
        name: str,
        model: str | Path,
        *,
        parameters: Mapping[str, Any] | None = None,
        test_from: TestFrom = "folds",
        notes: str = "",
        code_url: str = "",
    ) -> Submission:
        """Have the workers train a .py or .skops file, or the built-in model of this name."""
        if not is_path(model):
            message = "Give a .py or .skops file, or a built-in model's name. For an estimator, use fit_and_submit."
            raise Rejected.of("model_format", message)
        built_in = isinstance(model, str) and not Path(model).suffix
        form = {"name": name, "notes": notes, "code_url": code_url, "test_from": test_from}
        form |= {"catalogue": str(model)} if built_in else {}
        form |= (
            {"parameters": json.dumps(dict(parameters), default=lambda value: np.generic.item(value))}
            if parameters
            else {}
        )
        with rejecting():
            files = {} if built_in else {"model": existing_file(model)}
        return Submission(
            self._connection, self._connection.upload(f"{self.path}/submissions", form, files, keyed=True)
        )

    def submit_starters(self) -> list[Submission]:
        """Have the workers train a diverse set of built-in models, chosen from the table's shape."""
        return [Submission(self._connection, body) for body in self._connection.call("POST", f"{self.path}/starters")]

    def catalogue(self) -> Json:
        """The built-in models with their parameters, and the workers' libraries and limits."""
        return self._connection.get(f"{self.path}/catalogue")

    def fit_and_submit(
        self,
        name: str,
        estimator: Any,
        *,
        features: Data = None,
        test_features: Data = None,
        test_from: TestFrom = "folds",
        parents: Parents = (),
        notes: str = "",
        code_url: str = "",
    ) -> Submission:
        """Train clones of `estimator` here on the shared folds, as a worker would, and upload their predictions.

        Give `features` and `test_features` to train on your own in place of the competition's.
        """
        from foldstack_submissions.models.local import fit_on_folds

        parent_ids = self._parent_ids(parents)
        with rejecting():
            tables = self._features_to_fit(features, test_features)
        with rejecting(), progress_bar(f"Training {name}", self._connection.progress, delay=0) as report:
            predictions = fit_on_folds(
                estimator,
                self.layout.truth,
                *tables,
                test_from=test_from,
                progress=lambda done, total: report(completed=done, total=total),
            )
        oof = self._labelled(self.folds, predictions.oof)
        test = None if predictions.test is None else self._labelled(self._id_columns("test"), predictions.test)
        return self.submit(name, oof, test, parents=parent_ids, notes=notes, code_url=code_url)

    def _features_to_fit(self, train: Data, test: Data) -> tuple[pd.DataFrame, pd.DataFrame | None]:
        if train is None and test is None and not self.features.empty:
            return self.features, self.test_features
        if train is None or (test is None and self.layout.n_test):
            message = "Give `features`, and `test_features` too where there are test rows."
            raise Rejected.of("no_features", message)
        features = self._aligned(train, "oof", "features")
        if self.layout.target_column in features.columns:
            message = f"`features` holds the target, '{self.layout.target_column}'. Drop that column."
            raise Rejected.of("target_among_features", message)
        if test is None:
            return features, None
        test_features = self._aligned(test, "test", "test_features")
        if set(features.columns) != set(test_features.columns):
            raise Rejected.of("different_columns", "Give `features` and `test_features` the same columns.")
        return features, test_features[features.columns]

    def _aligned(self, data: Data, side: Side, name: str) -> pd.DataFrame:
        return alignment.in_order(frames.as_table(data, name), alignment.every_row(self.layout, side), name)

    def _labelled(self, keys: pd.DataFrame, values: Array) -> pd.DataFrame:
        from foldstack_submissions.export import unused_name

        layout = self.layout
        names = layout.classes if values.ndim == 2 else [unused_name("prediction", layout.feature_columns)]
        return pd.concat([keys, pd.DataFrame(values, columns=names)], axis=1)

    def _send(self, route: str, form: Json, oof: Data, test: Data, options: Mapping[str, str]) -> Json:
        with scratch_folder() as folder, rejecting():
            files = pack_predictions(lambda: self.layout, oof, test, options, folder)
            form = {**form, "options": json.dumps(options) if options else None}
            return self._connection.upload(f"{self.path}/{route}", form, files, keyed=True)

    def _parent_ids(self, parents: Parents) -> list[int]:
        given = [parents] if isinstance(parents, str) else list(parents)
        named = any(isinstance(parent, str) for parent in given)
        listed = self._connection.items(f"{self.path}/submissions") if named else []
        accepted = [submission for submission in listed if submission["state"] == "accepted"]
        keys = [parent.id if isinstance(parent, Submission) else parent for parent in given]
        return [_id_named(key, accepted) if isinstance(key, str) else int(key) for key in keys]


def _id_named(name: str, submissions: Sequence[Json]) -> int:
    """`name` may also be as a page or the matrix shows it, with the id: `lgbm #12`."""
    ids = [found["id"] for found in submissions if name in (found["name"], f"{found['name']} #{found['id']}")]
    if not ids:
        raise Rejected.of("unknown_parent", f"Your team has no accepted submission named '{name}'.")
    if len(ids) > 1:
        listed = ", ".join(map(str, sorted(ids)))
        raise Rejected.of("ambiguous_parent", f"Submissions {listed} are all named '{name}'. Give the parent's id.")
    return ids[0]
