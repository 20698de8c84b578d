"""What a study gives: tables of rows."""

from typing import Any

Row = dict[str, Any]
"""None, or a missing key, is an empty cell."""


Tables = dict[str, list[Row]]
"""By the stem of their file."""
