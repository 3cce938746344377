"""Turns a contributed file into an unfitted estimator. Only the confined subprocess may call this."""

import linecache
import sys
from types import ModuleType
from typing import Any

from foldstack_stacking.problems import Refusal

MODULE = "model"
FILENAME = f"{MODULE}.py"

# What estimators hold beyond the types that skops itself trusts. Never taken from the file.
# fmt: off
TRUSTED_NAMES = {
    "collections": ("OrderedDict",),
    "numpy": ("dtype", "mean", "median", "number"),
    "scipy._lib.array_api_compat.numpy._aliases": ("asarray",),
    "scipy.interpolate._bsplines": ("BSpline",),
    "scipy.sparse._csr": ("csr_matrix", "csr_array"),
    "sklearn._loss.loss": ("HalfTweedieLossIdentity",),
    "sklearn.calibration": ("_CalibratedClassifier", "_SigmoidCalibration", "_TemperatureScaling"),
    "sklearn.compose._column_transformer": ("make_column_selector",),
    "sklearn.ensemble._hist_gradient_boosting.predictor": ("TreePredictor",),
    "sklearn.feature_selection._mutual_info": ("mutual_info_classif", "mutual_info_regression"),
    "sklearn.feature_selection._univariate_selection": ("chi2", "f_classif", "f_regression", "r_regression"),
    "sklearn.gaussian_process._gpc": ("_BinaryGaussianProcessClassifierLaplace",),
    "sklearn.gaussian_process.kernels": (
        "ConstantKernel", "DotProduct", "Matern", "Product", "RBF", "RationalQuadratic", "Sum", "WhiteKernel",
    ),
    "sklearn.metrics._classification": ("accuracy_score", "balanced_accuracy_score", "f1_score", "log_loss"),
    "sklearn.metrics._dist_metrics": ("EuclideanDistance64", "ManhattanDistance64", "MinkowskiDistance64"),
    "sklearn.metrics._ranking": ("average_precision_score", "roc_auc_score"),
    "sklearn.metrics._regression": (
        "mean_absolute_error", "mean_squared_error", "r2_score", "root_mean_squared_error",
    ),
    "sklearn.metrics._scorer": ("_PassthroughScorer", "_Scorer"),
    "sklearn.model_selection._split": ("KFold", "ShuffleSplit", "StratifiedKFold", "TimeSeriesSplit"),
    "sklearn.neighbors._ball_tree": ("BallTree",),
    "sklearn.neighbors._kd_tree": ("KDTree",),
    "sklearn.neural_network._stochastic_optimizers": ("AdamOptimizer", "SGDOptimizer"),
    "sklearn.tree._tree": ("Tree",),
    "sklearn.utils._bunch": ("Bunch",),
    "skrub._datetime_encoder": ("DatetimeEncoder",),
    "skrub._squashing_scaler": ("SquashingScaler",),
    "skrub._string_encoder": ("StringEncoder",),
    "skrub._table_vectorizer": ("PassThrough", "TableVectorizer"),
    "skrub._to_categorical": ("ToCategorical",),
    "lightgbm.basic": ("Booster",),
    "lightgbm.sklearn": ("LGBMClassifier", "LGBMRegressor"),
    "xgboost.core": ("Booster",),
    "xgboost.sklearn": ("XGBClassifier", "XGBRegressor"),
    "catboost.core": ("CatBoostClassifier", "CatBoostRegressor"),
}
# fmt: on
TRUSTED_TYPES = {f"{module}.{name}" for module, names in TRUSTED_NAMES.items() for name in names}


def run_source(source: bytes) -> ModuleType:
    """Import it under a fixed name, by which its kept classes are found again."""
    module = sys.modules[MODULE] = ModuleType(MODULE)
    # Tracebacks then quote the contributor's lines, under a name that is no path on the server.
    linecache.cache[FILENAME] = (
        len(source),
        None,
        source.decode(errors="replace").splitlines(True),
        FILENAME,
    )
    exec(compile(source, FILENAME, "exec"), vars(module))
    return module


def load_python(source: bytes) -> Any:
    build = getattr(run_source(source), "build", None)
    if not callable(build):
        raise Refusal.of(
            "model_no_build",
            "The file defines no build(). Add one that takes no argument and returns an unfitted estimator.",
        )
    return build()


def load_skops(content: bytes) -> Any:
    import skops.io
    from sklearn.base import clone

    try:
        needed = skops.io.get_untrusted_types(data=content)
    except Exception as error:
        raise Refusal.of(
            "model_format",
            f"The file cannot be read as .skops ({type(error).__name__}). "
            'Write it with skops.io.dump(model, "model.skops").',
        ) from error
    if untrusted := sorted(set(needed) - TRUSTED_TYPES):
        raise Refusal.of(
            "model_untrusted_type",
            f"The file holds types that are not on the allow-list: {', '.join(untrusted[:10])}. "
            "Save sklearn.base.clone(model), which has no fitted state, or upload a .py file that builds it.",
        )
    return clone(skops.io.loads(content, trusted=needed), safe=False)
