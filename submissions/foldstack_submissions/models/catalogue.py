"""The built-in models. To add one, write a function here under `@built_in`.

Each imports its library only when called, because the web process lists the catalogue.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from foldstack_submissions.models.parameters import FEATURE_OPTIONS, Parameter, Value


@dataclass(frozen=True)
class Fit:
    """What a builder may know of the fit that it is for."""

    regression: bool
    metric: str
    rows: int
    rarest_class: int  # its number of rows
    seed: int


@dataclass(frozen=True)
class Entry:
    name: str
    label: str
    build: Callable[..., Any]  # (fit, **own parameters) -> an estimator of a numeric matrix
    own: tuple[Parameter, ...]
    options: tuple[Parameter, ...]  # the feature options, with this model's defaults
    library: str
    takes_gaps: bool
    needs_unit_target: bool

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {parameter.name: parameter for parameter in self.own + self.options}


CATALOGUE: dict[str, Entry] = {}


def built_in(
    label: str,
    *own: Parameter,
    library: str = "scikit-learn",
    takes_gaps: bool = False,
    needs_unit_target: bool = False,
    **defaults: Value,
) -> Callable[[Callable[..., Any]], Entry]:
    def register(build: Callable[..., Any]) -> Entry:
        options = tuple(replace(o, default=defaults.get(o.name, o.default)) for o in FEATURE_OPTIONS)
        entry = Entry(build.__name__, label, build, own, options, library, takes_gaps, needs_unit_target)
        CATALOGUE[entry.name] = entry
        return entry

    return register


def _trees(default: int) -> Parameter:
    return Parameter("n_estimators", default, "The number of trees", 1, 20_000)


def _depth(default: int, low: int = 0, high: int = 100) -> Parameter:
    return Parameter("max_depth", default, "The deepest tree" + ("" if low else "; 0 for no limit"), low, high)


def _leaf(default: int, name: str = "min_samples_leaf") -> Parameter:
    return Parameter(name, default, "The fewest rows in a leaf", 1, 100_000)


def _rate(default: float) -> Parameter:
    return Parameter("learning_rate", default, "The size of each step", 0.00001, 2)


def _share(name: str, default: float, of: str) -> Parameter:
    return Parameter(name, default, f"The share of {of}", 0.001, 1)


def _penalty(name: str, default: float) -> Parameter:
    return Parameter(name, default, "The strength of the L2 penalty", 0, 1_000_000)


TREES: dict[str, Any] = {"scaling": "none", "vocabulary": 5000}
FOREST = (
    _trees(200),
    _depth(0),
    _leaf(2),
    _share("max_features", 0.33, "features tried at a split"),
)
SAMPLING = (
    _share("subsample", 0.8, "rows for each tree"),
    _share("colsample_bytree", 0.6, "features for each tree"),
)


@built_in("Linear model", Parameter("alpha", 1.0, "The strength of the L2 penalty", 0.000001, 1_000_000))
def linear(fit: Fit, alpha: float) -> Any:
    from sklearn.linear_model import LogisticRegression, Ridge

    return Ridge(alpha) if fit.regression else LogisticRegression(C=1 / alpha, max_iter=1000)


@built_in(
    "k-nearest neighbours",
    Parameter("n_neighbors", 15, "The number of neighbours", 1, 5000),
    Parameter("weights", "distance", "Whether closer neighbours count more", choices=("uniform", "distance")),
    Parameter("p", 2, "1 for Manhattan distance, 2 for Euclidean", 1, 2),
    text="lsa",
)
def knn(fit: Fit, n_neighbors: int, **settings: Any) -> Any:
    from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

    kind = KNeighborsRegressor if fit.regression else KNeighborsClassifier
    return kind(min(n_neighbors, fit.rows), **settings)


@built_in(
    "Support vector machine",
    Parameter("C", 1.0, "The cost of an error", 0.000001, 1_000_000),
    Parameter("kernel", "rbf", "The kernel; only linear suits large tables", choices=("rbf", "poly", "linear")),
    Parameter("gamma", 0.0, "The kernel's sharpness; 0 takes it from the data", 0, 1000),
    needs_unit_target=True,
)
def svm(fit: Fit, C: float, kernel: str, gamma: float) -> Any:
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.svm import SVC, SVR, LinearSVC, LinearSVR

    if kernel == "linear":
        machine = (LinearSVR if fit.regression else LinearSVC)(C=C, random_state=fit.seed)
    else:
        machine = (SVR if fit.regression else SVC)(C=C, kernel=kernel, gamma=gamma or "scale")
    if fit.regression or fit.rarest_class < 3:  # calibration needs each class in each of its folds
        return machine
    return CalibratedClassifierCV(machine, cv=3, ensemble=False)


@built_in("Decision tree", _depth(10), _leaf(10), **TREES)
def decision_tree(fit: Fit, max_depth: int, min_samples_leaf: int) -> Any:
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    kind = DecisionTreeRegressor if fit.regression else DecisionTreeClassifier
    return kind(max_depth=max_depth or None, min_samples_leaf=min_samples_leaf, random_state=fit.seed)


@built_in("Random forest", *FOREST, **TREES)
def random_forest(fit: Fit, max_depth: int, **settings: Any) -> Any:
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    kind = RandomForestRegressor if fit.regression else RandomForestClassifier
    return kind(max_depth=max_depth or None, random_state=fit.seed, **settings)


@built_in("Extra trees", *FOREST, **TREES)
def extra_trees(fit: Fit, max_depth: int, **settings: Any) -> Any:
    from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

    kind = ExtraTreesRegressor if fit.regression else ExtraTreesClassifier
    return kind(max_depth=max_depth or None, random_state=fit.seed, **settings)


@built_in(
    "Bagged trees",
    _trees(50),
    _depth(0),
    _leaf(3),
    _share("max_samples", 1.0, "rows drawn for each tree"),
    _share("max_features", 1.0, "features for each tree"),
    **TREES,
)
def bagging(fit: Fit, max_depth: int, min_samples_leaf: int, **settings: Any) -> Any:
    from sklearn.ensemble import BaggingClassifier, BaggingRegressor

    kind = BaggingRegressor if fit.regression else BaggingClassifier
    return kind(decision_tree.build(fit, max_depth, min_samples_leaf), random_state=fit.seed, **settings)


@built_in("AdaBoost", _trees(100), _depth(3, low=1), _rate(0.5), **TREES)
def adaboost(fit: Fit, max_depth: int, **settings: Any) -> Any:
    from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor

    kind = AdaBoostRegressor if fit.regression else AdaBoostClassifier
    return kind(decision_tree.build(fit, max_depth, 1), random_state=fit.seed, **settings)


@built_in(
    "Gradient boosting (LightGBM)",
    _trees(300),
    _rate(0.04),
    Parameter("num_leaves", 31, "The most leaves in a tree", 2, 4096),
    _depth(0),
    _leaf(20, "min_child_samples"),
    *SAMPLING,
    _penalty("reg_lambda", 1.0),
    Parameter("extra_trees", False, "Split at random thresholds"),
    library="lightgbm",
    takes_gaps=True,
    **TREES,
)
def lightgbm(fit: Fit, **settings: Any) -> Any:
    from lightgbm import LGBMClassifier, LGBMRegressor

    settings |= {"subsample_freq": 1, "random_state": fit.seed, "verbose": -1}
    if fit.regression:
        return LGBMRegressor(objective="l1" if fit.metric == "mae" else "l2", **settings)
    return LGBMClassifier(**settings)


@built_in(
    "Gradient boosting (XGBoost)",
    _trees(300),
    _rate(0.04),
    _depth(6),
    *SAMPLING,
    _penalty("reg_lambda", 1.0),
    library="xgboost",
    takes_gaps=True,
    **TREES,
)
def xgboost(fit: Fit, **settings: Any) -> Any:
    from xgboost import XGBClassifier, XGBRegressor

    from foldstack_submissions.models.steps import ConsecutiveClasses

    if fit.regression:
        loss = "reg:absoluteerror" if fit.metric == "mae" else "reg:squarederror"
        return XGBRegressor(objective=loss, random_state=fit.seed, **settings)
    return ConsecutiveClasses(XGBClassifier(random_state=fit.seed, **settings))


@built_in(
    "Gradient boosting (CatBoost)",
    _trees(500),
    _rate(0.06),
    _depth(6, low=1, high=16),
    _penalty("reg_lambda", 3.0),
    library="catboost",
    takes_gaps=True,
    **TREES,
)
def catboost(fit: Fit, **settings: Any) -> Any:
    from catboost import CatBoostClassifier, CatBoostRegressor

    settings |= {"random_state": fit.seed, "verbose": False, "allow_writing_files": False, "thread_count": 1}
    if fit.regression:
        return CatBoostRegressor(loss_function="MAE" if fit.metric == "mae" else "RMSE", **settings)
    return CatBoostClassifier(**settings)


@built_in(
    "Neural network",
    Parameter("width", 128, "Units in each hidden layer", 1, 4096),
    Parameter("layers", 2, "The number of hidden layers", 1, 10),
    _penalty("alpha", 0.01),
    _rate(0.001),
    Parameter("epochs", 60, "The most passes over the rows", 1, 5000),
    needs_unit_target=True,
    text="lsa",
)
def neural_network(fit: Fit, width: int, layers: int, alpha: float, learning_rate: float, epochs: int) -> Any:
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    return (MLPRegressor if fit.regression else MLPClassifier)(
        hidden_layer_sizes=(width,) * layers,
        alpha=alpha,
        learning_rate_init=learning_rate,
        max_iter=epochs,
        # A tenth of the rows is held out, which must be enough to judge by and hold every class.
        early_stopping=fit.rows >= 1000 and (fit.regression or fit.rarest_class >= 10),
        random_state=fit.seed,
    )
