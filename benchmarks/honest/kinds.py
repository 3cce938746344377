"""Each kind of honest but unusual team. None of these members sees a label that it predicts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.stats import rankdata
from sklearn import datasets
from sklearn.model_selection import KFold
from sklearn.preprocessing import TargetEncoder

from benchmarks.honest.models import BOOSTING, FOREST, LINEAR, NET, Data, Model, Predict
from benchmarks.honest.tables import Source, read_table
from foldstack_stacking.folds import make_folds
from foldstack_stacking.metrics import DEFAULT_METRIC
from foldstack_stacking.truth import Array, Predictions, Truth

Members = dict[str, Predictions]
TEST_SHARE = 1 / 3
KINDS: dict[str, Callable[[Source, int], tuple[Data, Members]]] = {}


def kind(make: Callable[[Source, int], tuple[Data, Members]]) -> Callable[[Source, int], tuple[Data, Members]]:
    """Register a function of about how many rows to draw. It returns what teammates see, and the unusual members."""
    KINDS[make.__name__] = make
    return make


def divide(source: Source, x: Array, y: Array, scheme: str | None = None, groups: Array | None = None) -> Data:
    """The last rows are the test rows."""
    task, n = source.task, round(len(y) * (1 - TEST_SHARE))
    y = y if task == "regression" else np.unique(y, return_inverse=True)[1]
    scheme = scheme or source.random.choice(["shuffled", "stratified"])
    groups = None if groups is None else groups[:n]
    folds = make_folds(y[:n], task, scheme=scheme, groups=groups, seed=source.random.integers(1_000))
    n_classes = 0 if task == "regression" else int(y.max()) + 1
    return Data(
        Truth(task, DEFAULT_METRIC[task], y[:n], folds, n_classes, scheme == "time", groups), x[:n], x[n:], y[n:]
    )


def in_time(source: Source, x: Array, y: Array) -> Data:
    """Time folds, or consecutive blocks that nobody declared to be in order."""
    data = divide(source, x, y, "time")
    if source.random.random() < 0.6:
        return data
    blocks = np.arange(len(data.x))[:, None] * 5 // len(data.x)
    return replace(data, truth=replace(data.truth, folds=blocks, ordered=False))


def usual_models(data: Data) -> tuple[Data, Members]:
    """For kinds in which the task is what is unusual."""
    return data, {
        "boosting": data.cross(BOOSTING),
        "linear": data.cross(LINEAR),
        "net": data.cross(NET),
        "forest_refit": data.cross(FOREST, refit=True),
    }


def telling_column(x: Array, y: Array) -> int:
    varied = x + 1e-9 * np.arange(len(x))[:, None]
    return int(np.abs(np.corrcoef(varied.T, y)[-1, :-1]).argmax())


@kind
def private_features(source: Source, rows: int) -> tuple[Data, Members]:
    data = divide(source, *source.table(rows))
    shared = source.random.permutation(data.x.shape[1])[source.random.integers(1, 4) :]
    return data.view(shared), {"boosting": data.cross(BOOSTING), "linear": data.cross(LINEAR), "net": data.cross(NET)}


@kind
def private_telling_feature(source: Source, rows: int) -> tuple[Data, Members]:
    data = divide(source, *source.table(rows))
    own = np.arange(data.x.shape[1]) == telling_column(data.x, data.truth.y)
    members = {"boosting": data.cross(BOOSTING), "forest": data.cross(FOREST), "alone": data.view(own).cross(LINEAR)}
    return data.view(~own), members


@kind
def disjoint_views(source: Source, rows: int) -> tuple[Data, Members]:
    data = divide(source, *source.table(rows))
    shared, *views = map(data.view, np.array_split(source.random.permutation(data.x.shape[1]), 3))
    models = {"boosting": BOOSTING, "linear": LINEAR}
    return shared, {f"{name}_{at}": view.cross(models[name]) for at, view in enumerate(views) for name in models}


@kind
def opposed_views(source: Source, rows: int) -> tuple[Data, Members]:
    """Two columns that are negatively correlated, and both raise the target."""
    first, other = source.random.normal(size=(2, rows, source.width))
    opposition = source.random.uniform(0.2, 0.8)
    second = np.sqrt(1 - opposition**2) * other - opposition * first
    data = divide(source, np.hstack([first, second]), source.labels(first + second))
    shared, own = map(data.view, np.split(np.arange(2 * source.width), 2))
    return shared, {"first": shared.cross(LINEAR), "second": own.cross(LINEAR), "boosting": own.cross(BOOSTING)}


@kind
def correlated_views(source: Source, rows: int) -> tuple[Data, Members]:
    """Two columns that rise together, of which the second is best subtracted from the first."""
    first, other = source.random.normal(size=(2, rows, source.width))
    likeness = source.random.uniform(0.7, 0.95)
    second = np.sqrt(1 - likeness**2) * other + likeness * first
    signal = first - source.random.uniform(0.3, 0.6) * second
    data = divide(source, np.hstack([first, second]), source.labels(signal / signal.std()))
    own, shared = map(data.view, np.split(np.arange(2 * source.width), 2))
    return shared, {"first": own.cross(LINEAR), "second": shared.cross(LINEAR), "boosting": own.cross(BOOSTING)}


@kind
def extra_rows(source: Source, rows: int) -> tuple[Data, Members]:
    x, y = source.table(2 * rows)
    own = len(y) // source.random.choice([2, 4, 8])
    if source.task != "regression":  # the competition's classes, in its order
        known = np.isin(y, y[:own])
        x, y = x[known], np.unique(y[known], return_inverse=True)[1]
    data = divide(source, x[:own], y[:own])

    def fit(model: Model, train: Array) -> Predict:
        taken = np.r_[train, own : len(y)]
        return model.fit(data.truth, x[taken], y[taken])

    outside = BOOSTING.fit(data.truth, x[own:], y[own:])
    members = {model.family: data.cross(partial(fit, model)) for model in (BOOSTING, NET)}
    return data, members | {"pretrained": data.cross(lambda _: outside)}


@kind
def weights(source: Source, rows: int) -> tuple[Data, Members]:
    """Balanced classes or, in a regression, more weight on large targets."""
    data = divide(source, *source.table(rows))
    y = data.truth.y
    weight = rankdata(y) ** 2 if source.task == "regression" else 1 / np.bincount(y)[y]
    weight /= weight.mean()
    members = {model.family: data.cross(data.fitter(model, weight)) for model in (BOOSTING, LINEAR, FOREST)}
    return data, members | {"overweighted": data.cross(data.fitter(BOOSTING, weight**2 / np.mean(weight**2)))}


@kind
def other_objectives(source: Source, rows: int) -> tuple[Data, Members]:
    """Medians and quantiles; for classifiers, ranks, log-odds and hard labels."""
    data = divide(source, *source.table(rows))
    if source.task == "regression":
        models = {
            "median": Model("boosting", objective="l1"),
            "upper": Model("boosting", objective="quantile", alpha=0.9),
            "lower": Model("boosting", objective="quantile", alpha=0.2),
        }
        return data, {name: data.cross(model) for name, model in models.items()}
    binary = source.task == "binary"
    changes = {
        "ranks": lambda p: rankdata(p, axis=0) / len(p),
        "log_odds": lambda p: np.log((p + 1e-6) / (1 + 1e-6 - p)),
        "labels": lambda p: p.round() if binary else np.eye(p.shape[1])[p.argmax(axis=1)],
    }
    fitted = data.cross(BOOSTING)
    return data, {name: Predictions(change(fitted.oof), change(fitted.test)) for name, change in changes.items()}


@kind
def over_and_underfitted(source: Source, rows: int) -> tuple[Data, Members]:
    data = divide(source, *source.table(rows))
    models = {
        "timid": Model("boosting", learning_rate=0.004),
        "reckless": Model("boosting", learning_rate=0.6, min_child_samples=3, reg_lambda=0.1),
        "full_tree": Model("tree"),
        "nearest": Model("knn", n_neighbors=1),
    }
    return data, {name: data.cross(model) for name, model in models.items()}


@kind
def blends_and_seeds(source: Source, rows: int) -> tuple[Data, Members]:
    """Seeds of one model, their mean, and a blend that does not declare its parents."""
    data = divide(source, *source.table(rows))
    seeds = [data.cross(Model("net", random_state=seed)) for seed in range(3)]

    def mean(members: list[Predictions]) -> Predictions:
        return Predictions(np.mean([m.oof for m in members], axis=0), np.mean([m.test for m in members], axis=0))

    return data, {"a": seeds[0], "b": seeds[1], "bag": mean(seeds), "blend": mean([*seeds, data.cross(BOOSTING)])}


@kind
def postprocessed(source: Source, rows: int) -> tuple[Data, Members]:
    """A model with private features, whose predictions are clipped, shrunk towards the mean or rounded."""
    data = divide(source, *source.table(rows))
    fitted = data.cross(BOOSTING)
    low, high = np.quantile(fitted.oof, [0.1, 0.9]) if source.task == "regression" else (0.1, 0.9)
    step = fitted.oof.std() if source.task == "regression" else 0.2
    changes = {
        "clipped": lambda p: p.clip(low, high),
        "shrunk": lambda p: 0.7 * p + 0.3 * fitted.oof.mean(axis=0),
        "rounded": lambda p: step * np.round(p / step),
    }
    members = {name: Predictions(change(fitted.oof), change(fitted.test)) for name, change in changes.items()}
    return data.view(source.random.permutation(data.x.shape[1])[3:]), members


@kind
def target_encoding(source: Source, rows: int) -> tuple[Data, Members]:
    """A category with many levels, which only a model that encodes it inside each fold can use."""
    x, level = source.features(rows, 5), source.random.integers(rows // 12, size=rows)
    effect = source.random.uniform(0.3, 1.2) * source.features(rows, source.width)[level]
    data = divide(source, np.c_[x, level], source.labels(source.signal(x) + effect))

    def fit(model: Model, train: Array) -> Predict:
        target_type = "continuous" if source.task == "regression" else source.task
        encoder = TargetEncoder(target_type=target_type, cv=KFold(5))
        x, y = data.x[train], data.truth.y[train]
        predict = model.fit(data.truth, np.c_[x[:, :-1], encoder.fit_transform(x[:, -1:], y)], y)
        return lambda rows: predict(np.c_[rows[:, :-1], encoder.transform(rows[:, -1:])])

    return data, {model.family: data.cross(partial(fit, model)) for model in (BOOSTING, LINEAR)}


@kind
def second_level(source: Source, rows: int) -> tuple[Data, Members]:
    """Stackers that do not declare their parents, one of which was never uploaded."""
    data = divide(source, *source.table(rows))
    parents = [data.cross(model) for model in (BOOSTING, LINEAR, NET)]
    oof, test = np.column_stack([m.oof for m in parents]), np.column_stack([m.test for m in parents])
    above = replace(data, x=oof, x_test=test)
    members = {"linear": above.cross(LINEAR), "boosting": above.cross(Model("boosting", num_leaves=4))}
    return data, members | {"parent": parents[0], "other_parent": parents[1]}


@kind
def pseudo_labels(source: Source, rows: int) -> tuple[Data, Members]:
    """Each fold's model is fitted again, with its own predictions of the test rows as their labels."""
    data = divide(source, *source.table(rows))

    def fit(model: Model, train: Array) -> Predict:
        guessed = data.fitter(BOOSTING)(train)(data.x_test).reshape(len(data.x_test), -1)
        labels = source.decide(guessed - 0.5 * (source.task == "binary"))
        return model.fit(data.truth, np.r_[data.x[train], data.x_test], np.r_[data.truth.y[train], labels])

    return data, {model.family: data.cross(partial(fit, model)) for model in (BOOSTING, FOREST)}


@kind
def own_folds(source: Source, rows: int) -> tuple[Data, Members]:
    """Other folds than the competition's, and test predictions from a refit."""
    data = divide(source, *source.table(rows))

    def refolded(n_folds: int) -> Data:
        folds = make_folds(data.truth.y, source.task, scheme="shuffled", n_folds=n_folds, seed=n_folds)
        return replace(data, truth=replace(data.truth, folds=folds))

    members = {"two": refolded(2).cross(BOOSTING, refit=True), "three": refolded(3).cross(FOREST)}
    return data, members | {"ten": refolded(10).cross(BOOSTING)}


@kind
def drift(source: Source, rows: int) -> tuple[Data, Members]:
    """The test rows lean towards large values of a telling column."""
    x, y = source.table(rows)
    lean = rankdata(x[:, telling_column(x, y)]) / len(y) + source.random.uniform(0.2, 1) * source.features(len(y))[:, 0]
    return usual_models(divide(source, x[lean.argsort()], y[lean.argsort()]))


@kind
def extrapolation(source: Source, rows: int) -> tuple[Data, Members]:
    x = source.random.uniform(-1, 1, (rows, source.random.integers(1, 5)))
    beyond = x[round(rows * (1 - TEST_SHARE)) :]
    beyond[:] = (beyond + 1) * source.random.uniform(1.3, 2.5) - 1
    inside = x[: rows // 2]
    slopes = source.random.normal(size=(x.shape[1], source.width))
    return usual_models(divide(source, x, source.labels(x @ slopes / (inside @ slopes).std())))


def spoiled_in_test(source: Source, rows: int, spoil: Callable[[Array], Array | float]) -> tuple[Data, Members]:
    """A telling feature goes wrong in the test rows. Most members use it, and one has left it out."""
    data = divide(source, *source.table(rows))
    column = telling_column(data.x, data.truth.y)
    data.x_test[:, column] = spoil(data.x_test[:, column])
    without = data.view(np.arange(data.x.shape[1]) != column)
    return data, usual_models(data)[1] | {"without": without.cross(BOOSTING)}


@kind
def feature_empty_in_test(source: Source, rows: int) -> tuple[Data, Members]:
    return spoiled_in_test(source, rows, lambda column: np.nan)


@kind
def feature_constant_in_test(source: Source, rows: int) -> tuple[Data, Members]:
    return spoiled_in_test(source, rows, lambda column: column[0])


@kind
def feature_shifted_in_test(source: Source, rows: int) -> tuple[Data, Members]:
    return spoiled_in_test(source, rows, lambda column: column + source.random.uniform(1, 4) * column.std())


@kind
def feature_that_all_left_out(source: Source, rows: int) -> tuple[Data, Members]:
    """Only the reference models use a column that all but gives the label, and is of no use in the test rows."""
    data, members = usual_models(divide(source, *source.table(rows)))
    told = data.truth.y + 0.1 * data.truth.y.std() * source.random.normal(size=len(data.x))
    useless = source.random.choice([np.nan, 0, 5 * told.max()])
    features = np.c_[data.x, told], np.c_[data.x_test, np.full(len(data.x_test), useless)]
    return WithUnusedFeatures(**vars(data), all_features=features), members


@dataclass(frozen=True, eq=False)
class WithUnusedFeatures(Data):
    all_features: tuple[Array, Array]

    @property
    def features(self) -> tuple[Array, Array]:
        return self.all_features


@kind
def tiny(source: Source, rows: int) -> tuple[Data, Members]:
    return usual_models(divide(source, *source.table(source.random.integers(70, 350))))


@kind
def near_perfect(source: Source, rows: int) -> tuple[Data, Members]:
    """Classes far apart with a few wrong labels, or a regression with next to no noise."""
    rows = source.random.choice([400, rows])
    x = source.features(rows, 4)
    signal = source.signal(x, curved=source.random.choice([0, 0.3]))
    y = source.labels(signal, noise=source.random.choice([0.003, 0.03]))
    if source.task != "regression":
        x += source.random.uniform(0, 4) * source.features(y.max() + 1, 4)[y]
        wrong = source.random.choice(rows, source.random.integers(4))
        y[wrong] = (y[wrong] + 1) % (y.max() + 1)
    return usual_models(divide(source, x, y))


@kind
def classic_small_table(source: Source, rows: int) -> tuple[Data, Members]:
    loaders = {
        "regression": [datasets.load_diabetes],
        "binary": [datasets.load_breast_cancer],
        "multiclass": [datasets.load_iris, datasets.load_wine],
    }
    x, y = source.random.choice(loaders[source.task])(return_X_y=True)
    order = source.random.permutation(len(y))
    return usual_models(divide(source, x[order, :14], y[order]))


@kind
def changing_noise(source: Source, rows: int) -> tuple[Data, Members]:
    """A time series with a calm period, or one that grows calmer or wilder."""
    x, time = source.features(rows), np.linspace(0, 1, rows)
    calm = np.where(np.abs(time - source.random.uniform(0.3, 0.65)) < 0.08, 0.1, 0.8)
    noise = [calm, np.where(time > 0.54, 0.15, 0.8), 1.2 * 0.05**time, 0.1 * 15**time][source.random.integers(4)]
    return usual_models(in_time(source, x, source.labels(source.signal(x, curved=0.3), noise)))


@kind
def trend_and_seasons(source: Source, rows: int) -> tuple[Data, Members]:
    """A level, a cycle and effects that all change with time."""
    x, time = source.features(rows, 5), np.linspace(0, 1, rows)[:, None]
    cycle = np.sin(time * source.random.uniform(10, 60))
    early, late, trend = source.signal(x), source.signal(x), source.signal(np.c_[time, cycle / 3], curved=0)
    change = source.random.uniform(0, 1) * time
    strength = 1.5 if source.task == "regression" else 0.5  # every class must occur early on
    y = source.labels((1 - change) * early + change * late + strength * trend)
    return usual_models(in_time(source, np.c_[x, time, cycle], y))


@kind
def real_time_series(source: Source, rows: int) -> tuple[Data, Members]:
    x, y = read_table(source.folder, "bike_hourly")
    step = len(y) // rows | 1  # odd, so that the rows cover the hours of the day
    kept = slice(source.random.integers(step), None, step)
    x, y = x[kept], y[kept]
    if source.task != "regression":
        y = np.searchsorted(np.quantile(y, [0.5] if source.task == "binary" else [0.25, 0.5, 0.75]), y)
    elif source.random.random() < 0.5:
        y = np.log1p(y)
    return usual_models(in_time(source, x, y))


@kind
def heavy_tails(source: Source, rows: int) -> tuple[Data, Members]:
    """In the features, in the noise, or in a target that is an exponential."""
    where = source.random.integers(3 if source.task == "regression" else 2)
    x = source.random.standard_t(2, (rows, 6)) if where == 0 else source.features(rows, 6)
    signal = source.signal(x, curved=0.5)
    noise = source.random.standard_t(2 if where == 1 else 30, signal.shape)
    y = source.decide(signal + 0.3 * noise)
    return usual_models(divide(source, x, np.exp(1.5 * y) if where == 2 else y))


@kind
def groups(source: Source, rows: int) -> tuple[Data, Members]:
    """Groups of unequal size, each with its own features, level and noise. The test rows are of new groups."""
    n_groups = source.random.choice([12, 40, 150])
    group = np.sort(source.random.choice(n_groups, rows, p=source.random.dirichlet(np.full(n_groups, 3))))
    x = source.features(rows) + source.random.uniform(0.3, 2) * source.features(n_groups)[group]
    level, noise = source.features(n_groups, source.width)[group], source.random.lognormal(-1, 0.7, n_groups)[group]
    y = source.labels(source.signal(x) + 0.4 * level, noise)
    data = divide(source, x, y, "grouped", group)
    declared = source.random.random() < 0.6
    return usual_models(data if declared else replace(data, truth=replace(data.truth, groups=None)))


@kind
def rare_classes(source: Source, rows: int) -> tuple[Data, Members]:
    """A few dozen rows of a class or, in a regression, a target that is mostly zero."""
    x = source.features(max(rows, 1_500))
    scores = source.signal(x) + source.random.uniform(0.2, 0.7) * source.features(len(x), source.width)
    if source.task == "multiclass":
        y = source.decide(scores - np.array([0, 0.5, 2, 2.8]))
    elif source.task == "binary":
        y = source.decide(scores - np.quantile(scores, source.random.uniform(0.96, 0.99)))
    else:
        y = np.expm1(source.decide(scores - np.quantile(scores, 0.9)).clip(0))
    data = divide(source, x, y, "stratified")
    members = usual_models(data)[1]
    if source.task != "regression":
        members["balanced"] = data.cross(Model("boosting", class_weight="balanced"))
    return data, members


@kind
def holdout(source: Source, rows: int) -> tuple[Data, Members]:
    return usual_models(divide(source, *source.table(rows), "holdout"))


@kind
def simple_truth(source: Source, rows: int) -> tuple[Data, Members]:
    """A linear model is exactly right, and on a small table far ahead of every flexible one."""
    x = source.features(source.random.choice([300, 600, 1_500]), source.random.integers(2, 12))
    noise = source.random.choice([0.05, 0.2, 0.5])
    return usual_models(divide(source, x, source.labels(source.signal(x, curved=0), noise)))
