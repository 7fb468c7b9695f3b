"""Imports medspaCy without its side effects."""

import sys
import warnings
from importlib import import_module
from types import ModuleType
from typing import Any


class _Deferred(ModuleType):
    """Stands in for a module, and imports it when something in it is first asked for."""

    def __getattr__(self, name: str) -> Any:
        self.withdraw()
        return getattr(import_module(self.__name__), name)

    def withdraw(self) -> None:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]


def import_medspacy() -> None:
    """As it loads, medspaCy switches off all warnings and imports NLTK for its UMLS matcher.

    NLTK brings in scipy.stats and scikit-learn, which doubles the wait.
    """
    nltk = _Deferred("nltk")
    sys.modules.setdefault("nltk", nltk)
    try:
        with warnings.catch_warnings(action="ignore"):
            import_module("medspacy")
    finally:
        nltk.withdraw()
