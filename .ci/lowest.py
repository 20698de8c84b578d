"""Prints the product's requirements, each pinned to its lower bound."""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
extras = project["optional-dependencies"]
for requirement in [*project["dependencies"], *extras["dask"], *extras["recordings"]]:
    name, bound = requirement.split(">=")
    print(f"{name}=={bound}")
