"""Small, quick models of every family, and their cross-validation."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, linear_model, neighbors, neural_network, tree
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import Nystroem
from sklearn.preprocessing import PolynomialFeatures, QuantileTransformer, SplineTransformer

from foldstack_stacking.folds import splits
from foldstack_stacking.truth import Array, Predictions, Truth

FAMILIES = {
    "boosting": (LGBMRegressor, LGBMClassifier),
    "forest": (ensemble.RandomForestRegressor, ensemble.RandomForestClassifier),
    "extra": (ensemble.ExtraTreesRegressor, ensemble.ExtraTreesClassifier),
    "tree": (tree.DecisionTreeRegressor, tree.DecisionTreeClassifier),
    "knn": (neighbors.KNeighborsRegressor, neighbors.KNeighborsClassifier),
    "linear": (linear_model.Ridge, linear_model.LogisticRegression),
    "net": (neural_network.MLPRegressor, neural_network.MLPClassifier),
}
DEFAULTS = {
    "boosting": {
        "n_estimators": 50,
        "learning_rate": 0.12,
        "num_leaves": 12,
        "max_bin": 63,
        "n_jobs": 1,
        "verbosity": -1,
    },
    "forest": {"n_estimators": 15, "max_features": 0.35, "random_state": 0},
    "extra": {"n_estimators": 15, "max_features": 0.5, "random_state": 0},
    "tree": {"random_state": 0},
    "knn": {"algorithm": "brute"},
    "linear": {"max_iter": 40},
    "net": {"hidden_layer_sizes": (16,), "solver": "lbfgs", "max_iter": 40, "alpha": 1.0, "random_state": 0},
}
BASES = {
    "splines": lambda x: SplineTransformer(n_knots=5),
    "pairs": lambda x: PolynomialFeatures(2),
    "kernel": lambda x: Nystroem(n_components=min(60, len(x)), gamma=0.5 / x.shape[1], random_state=0),
    "quantiles": lambda x: QuantileTransformer(n_quantiles=20),
}
Predict = Callable[[Array], Array]


class Model:
    """A family and its settings. `basis` names an expansion of the columns."""

    def __init__(self, family: str, basis: str | None = None, **settings: object) -> None:
        self.family, self.basis, self.settings = family, basis, settings

    def fit(self, truth: Truth, x: Array, y: Array, weights: Array | None = None) -> Predict:
        is_classifier = truth.task != "regression"
        estimator = FAMILIES[self.family][is_classifier](**DEFAULTS[self.family] | self.settings)
        if self.family == "knn":
            estimator.n_neighbors = min(estimator.n_neighbors, len(y))
        prepare = self._preparation(x)
        centre, spread = (y.mean(), y.std()) if self.family == "net" and not is_classifier else (0, 1)
        target = y if is_classifier else (y - centre) / spread
        estimator.fit(prepare(x), target, **({} if weights is None else {"sample_weight": weights}))

        def predict(rows: Array) -> Array:
            if not is_classifier:
                return centre + spread * estimator.predict(prepare(rows))
            probabilities = np.zeros((len(rows), truth.n_classes))  # a fold may lack a rare class
            probabilities[:, estimator.classes_] = estimator.predict_proba(prepare(rows))[:, : len(estimator.classes_)]
            return probabilities[:, 1] if truth.task == "binary" else probabilities

        return predict

    def _preparation(self, x: Array) -> Predict:
        if self.family == "boosting":
            return np.asarray
        means, spreads = SimpleImputer().fit(x).statistics_, np.nanstd(x, axis=0) + 1e-9

        def scale(rows: Array) -> Array:
            return np.nan_to_num((rows - means) / spreads)

        if self.basis is None:
            return scale
        basis = BASES[self.basis](x).fit(scale(x))
        return lambda rows: basis.transform(scale(rows))


BOOSTING, LINEAR, NET = Model("boosting"), Model("linear"), Model("net")
FOREST, KNN = Model("forest"), Model("knn", n_neighbors=5)
ORDINARY = {
    "boosting_slow": Model("boosting", learning_rate=0.04),
    "boosting_stumps": Model("boosting", num_leaves=2, learning_rate=0.4),
    "boosting_shallow": Model("boosting", num_leaves=5, learning_rate=0.2),
    "boosting_deep": Model("boosting", num_leaves=31, n_estimators=30, min_child_samples=5),
    "boosting_random": Model("boosting", extra_trees=True, learning_rate=0.2),
    "boosting_narrow": Model("boosting", colsample_bytree=0.4),
    "forest": Model("forest", min_samples_leaf=2),
    "extra_trees": Model("extra"),
    "extra_trees_pruned": Model("extra", min_samples_leaf=8),
    "tree_shallow": Model("tree", max_depth=3),
    "tree": Model("tree", min_samples_leaf=10),
    "knn_5": KNN,
    "knn_25": Model("knn", n_neighbors=25, weights="distance"),
    "linear_quantiles": Model("linear", "quantiles"),
    "splines": Model("linear", "splines"),
    "pairs": Model("linear", "pairs"),
    "kernel": Model("linear", "kernel"),
    "net_small": Model("net", hidden_layer_sizes=(6,), activation="tanh"),
}


@dataclass(frozen=True, eq=False)
class Data:
    """One competition's rows, as one contributor sees them."""

    truth: Truth
    x: Array
    x_test: Array
    y_test: Array

    @property
    def features(self) -> tuple[Array, Array]:
        """What the reference models are trained on."""
        return self.x, self.x_test

    def view(self, columns: Array) -> "Data":
        return Data(self.truth, self.x[:, columns], self.x_test[:, columns], self.y_test)

    def cross(self, fit: Model | Callable[[Array], Predict], refit: bool = False) -> Predictions:
        """Out-of-fold predictions, from a model or from a function of the training rows' positions.

        The test rows get the mean of the fold models, or with `refit` one model of all rows.
        """
        fit = self.fitter(fit) if isinstance(fit, Model) else fit
        shape = (len(self.x), self.truth.n_classes) if self.truth.task == "multiclass" else len(self.x)
        oof, tests = np.full(shape, np.nan), []
        for split in splits(self.truth.folds, self.truth.ordered):
            predict = fit(split.train)
            oof[split.valid] = predict(self.x[split.valid])
            if not refit:
                tests.append(predict(self.x_test))
        return Predictions(oof, fit(np.arange(len(oof)))(self.x_test) if refit else np.mean(tests, axis=0))

    def fitter(self, model: Model, weights: Array | None = None) -> Callable[[Array], Predict]:
        y = self.truth.y
        return lambda rows: model.fit(self.truth, self.x[rows], y[rows], None if weights is None else weights[rows])
