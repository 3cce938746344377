"""The few pipeline steps that scikit-learn lacks."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.decomposition import PCA

from foldstack_stacking.truth import Array


class Components(TransformerMixin, BaseEstimator):
    """At most this many principal components: the matrix's width is known only once it is encoded."""

    def __init__(self, most: int, seed: int) -> None:
        self.most = most
        self.seed = seed

    def fit(self, X: Any, y: Array | None = None) -> Self:
        self.pca_ = PCA(max(1, min(self.most, min(X.shape) - 1)), random_state=self.seed).fit(X)
        return self

    def transform(self, X: Any) -> Array:
        return self.pca_.transform(X)


class LogTarget(TransformerMixin, BaseEstimator):
    """log1p, undone within the range seen: exp would turn one bad extrapolation into an enormous error."""

    def fit(self, y: Array) -> Self:
        self.range_ = np.log1p([y.min(), y.max()])
        return self

    def transform(self, y: Array) -> Array:
        return np.log1p(y)

    def inverse_transform(self, logs: Array) -> Array:
        return np.expm1(np.clip(logs, *self.range_))


class ConsecutiveClasses(ClassifierMixin, BaseEstimator):
    """For a classifier that insists on classes 0, 1, 2..., when a fold may lack one."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: Array) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.estimator.fit(X, codes)
        return self

    def predict_proba(self, X: Any) -> Array:
        return self.estimator.predict_proba(X)
