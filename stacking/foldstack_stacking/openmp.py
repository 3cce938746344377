"""LightGBM's wheels link to the system's OpenMP library, which a plain Mac or a slim Linux image lacks."""

import re
from types import ModuleType

from .problems import Problem, Refusal

OPENMP_MISSING = Problem(
    "openmp_missing",
    "LightGBM and XGBoost need the OpenMP library, which the machine that fits the models lacks. Install it there: "
    "`brew install libomp` on macOS, `apt-get install libgomp1` on Debian or Ubuntu, `dnf install libgomp` on Fedora "
    "or Red Hat, or `apk add libgomp` on Alpine.",
)
# How the dynamic loaders of glibc, musl and macOS say it.
_NOT_LOADED = re.compile(r"libg?omp\.\S+ cannot open shared|(shared library|Library not loaded:) \S*libg?omp\.")


def lacks_openmp(error: BaseException) -> bool:
    """Whether an import failed with `error` because there is no OpenMP."""
    return bool(_NOT_LOADED.search(str(error)))


def import_lightgbm() -> ModuleType:
    """Use it in place of `import lightgbm`, at the moment that LightGBM is needed."""
    try:
        import lightgbm
    except OSError as error:
        if lacks_openmp(error):
            raise Refusal([OPENMP_MISSING]) from error
        raise
    return lightgbm
