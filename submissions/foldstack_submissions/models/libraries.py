"""The libraries that a model may build on, and that a kept model depends on."""

import platform
from contextlib import suppress
from functools import cache
from importlib import metadata

DISTRIBUTIONS = (
    *("numpy", "scipy", "pandas", "pyarrow", "scikit-learn", "skrub", "skops", "lightgbm"),
    *("xgboost", "xgboost-cpu", "catboost", "statsmodels", "polars", "torch", "foldstack"),
)


@cache
def installed_libraries() -> dict[str, str]:
    """Names and versions, read without importing any of them."""
    versions = {"python": platform.python_version()}
    for name in DISTRIBUTIONS:
        with suppress(metadata.PackageNotFoundError):
            versions[name.removesuffix("-cpu")] = metadata.version(name)
    return versions
