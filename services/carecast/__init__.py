"""Predict high-cost mental-health care from structured records and clinical notes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from carecast.comparison import compare
    from carecast.extraction import extract
    from carecast.prediction import predict
    from carecast.studies import run_study

__all__ = ["compare", "extract", "predict", "run_study"]

# Loaded on first use: the command line imports this package and must start quickly.
_HOMES = {
    "compare": "comparison",
    "extract": "extraction",
    "predict": "prediction",
    "run_study": "studies",
}


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'carecast' has no attribute {name!r}")
    return getattr(import_module(f"carecast.{_HOMES[name]}"), name)
