"""The notebook utilities of Synapse and Fabric. Synapse calls this module mssparkutils."""

import sys
from typing import NoReturn

from notebookutils import fs

mssparkutils = sys.modules[__name__]
sys.modules["mssparkutils"] = sys.modules[f"{__name__}.mssparkutils"] = mssparkutils

__all__ = ["fs", "mssparkutils"]


def __getattr__(name: str) -> NoReturn:
    raise AttributeError(f"Tarn's notebookutils has no {name!r}. It has: fs.")
