import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for package in ("otfs_sim", "receiver")
    for path in (ROOT / package).rglob("*.py")
}


def imports(module):
    """The project's modules that it imports anywhere, function bodies included."""
    found = set()
    for node in ast.walk(ast.parse(FILES[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import, which this test cannot follow"
            members = (f"{node.module}.{alias.name}" for alias in node.names)
            found |= {member if member in FILES else node.module for member in members}
    return found & FILES.keys()


GRAPH = {module: imports(module) for module in FILES}


def test_the_receiver_knows_nothing_of_the_simulator():
    used = set().union(*(GRAPH[module] for module in GRAPH if module.startswith("receiver")))
    assert {name.split(".")[0] for name in used} == {"receiver"}


def test_no_modules_import_each_other():
    assert len(list(TopologicalSorter(GRAPH).static_order())) == len(FILES)


LAYERS = [
    "engine link",
    "files",
    "reception",
    "scoring scenario",
    "studies",
    "report",
    "api detecting",
    "cli",
    "__main__",
]
"""Each part imports only from the layers before its own."""


def parts(modules):
    return {name.split(".")[1] for name in modules if name.startswith("otfs_sim.")}


def used_by(folder):
    return set().union(*(GRAPH[module] for module in GRAPH if f"{module}.".startswith(f"{folder}.")))


def test_the_simulator_keeps_its_layers():
    height = {part: place for place, layer in enumerate(LAYERS) for part in layer.split()}
    assert height.keys() == parts(FILES)
    for part in height:
        above = {other for other in parts(used_by(f"otfs_sim.{part}")) - {part} if height[other] >= height[part]}
        assert not above, f"{part} imports {above}"


def test_the_engine_knows_no_radio():
    outside = {name for name in used_by("otfs_sim.engine") if not name.startswith("otfs_sim.engine")}
    assert outside <= {"otfs_sim", "receiver", "receiver.arrays", "receiver.errors"}


def test_the_link_is_only_physics():
    assert parts(used_by("otfs_sim.link")) == {"link"}
    assert not {
        name for name in used_by("otfs_sim.link") if name.startswith(("receiver.detectors", "receiver.solvers"))
    }


def test_no_two_classes_share_a_name():
    trees = (ast.parse(path.read_text("utf-8")) for path in FILES.values())
    names = Counter(node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert not [name for name, count in names.items() if count > 1 and not name.startswith("_")]
