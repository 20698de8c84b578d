"""A short name for everything that decides a result, the same in every process."""

import hashlib
import json
import pickle
from typing import Any

from pydantic import BaseModel


def fingerprint(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=_identity).encode()).hexdigest()[:32]


def _identity(value: Any) -> Any:
    if hasattr(value, "digest"):  # a file or a plug-in: its contents count, and its path does not
        return value.digest
    if isinstance(value, BaseModel):
        return dict(value)
    return hashlib.sha256(pickle.dumps(value)).hexdigest()
