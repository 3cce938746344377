"""A JSON column that both databases accept, whatever text or number came out of a user's file."""

import math
from typing import Any

from django.db import models

from foldstack_platform.errors import storable


def finite(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def _strict(value: Any) -> Any:
    if isinstance(value, str):
        return storable(value)
    if isinstance(value, float):
        return finite(value)
    if isinstance(value, dict):
        return {_strict(key): _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return value


class StrictJSONField(models.JSONField):
    def get_prep_value(self, value: Any) -> Any:
        return super().get_prep_value(_strict(value))
