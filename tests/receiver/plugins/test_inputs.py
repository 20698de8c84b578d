"""What a plug-in's key covers. Each plug-in reads a gain of 1 from somewhere, which is then edited to 2."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import otfs_sim
from otfs_sim.scenario.checks import prechecked
from otfs_sim.scenario.load import load
from receiver import Plugin

LINK = {
    "frame": {"delay_bins": 8, "doppler_bins": 4},
    "preambles": {"count": 8},
    "users": {"active": 2},
    "channel": {"delay_taps": 2, "doppler_taps": 1, "paths": 1},
    "detection": {"false_alarm": 0.1},
}
HEAD = "import functools, importlib, pathlib, sys, numpy as np\nFAR = pathlib.Path(__file__).parents[1] / 'far'\n"
SHRINK = "\ndef f(r, tau, data=None):\n    return r * (gain(data) / 8)\n"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for name in ("mine", "far", "far/kit"):
        (tmp_path / name).mkdir()
    (tmp_path / "far/kit/__init__.py").write_text("")
    (tmp_path / "far/relay.py").write_text("from kit.value import GAIN")
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    for name in ("value", "relay", "kit", "kit.value", "session"):
        sys.modules.pop(name, None)


def settle(detector, **options):
    (detector,) = prechecked(load(LINK, detectors={"mine": {"type": detector, **options}})).points[0].detectors
    data = dict(detector.options).get("data")
    return (detector.type.digest, detector.options_digest), detector.type.load()(8, 1, data)


@pytest.mark.parametrize(
    ("code", "file", "on_path", "options"),
    [
        ("from value import GAIN\ngain = lambda _: GAIN", "value.py", True, {}),
        ("sys.path.insert(0, str(FAR))\nfrom value import GAIN\ngain = lambda _: GAIN", "value.py", False, {}),
        ("sys.path.append(str(FAR))\nimport relay\ngain = lambda _: relay.GAIN", "kit/value.py", False, {}),
        ("def gain(_):\n    from kit import value\n    return value.GAIN", "kit/value.py", True, {}),
        ("gain = lambda _: importlib.import_module('value').GAIN", "value.py", True, {}),
        ("GAIN = int((FAR / 'g.txt').read_text()[-1])\ngain = lambda _: GAIN", "g.txt", False, {}),
        ("gain = functools.cache(lambda _: np.loadtxt('far/g.txt', usecols=2))", "g.txt", False, {}),
        ("gain = lambda data: np.loadtxt(data + '/kit/g.txt', usecols=2)", "kit/g.txt", False, {"data": "far"}),
    ],
)
def test_an_edit_gives_a_new_key_and_the_new_behaviour(folder, code, file, on_path, options):
    sys.path += [str(folder / "far")] * on_path
    (folder / "mine/mine.py").write_text(HEAD + code + SHRINK)
    keys = []
    for gain in (1, 1, 2, 1):
        (folder / "far" / file).write_text(f"GAIN = {gain}")
        key, value = settle("mine/mine.py:f", **options)
        keys.append(key)
        assert value == gain
    assert keys[0] == keys[1] == keys[3] != keys[2]


@pytest.mark.parametrize(
    ("code", "file"),
    [
        ("def gain(_):\n    from value import GAIN\n    return GAIN", "value.py"),
        ("@functools.cache\ndef gain(_): return np.loadtxt('far/g.txt', usecols=2)", "g.txt"),
    ],
)
def test_so_does_an_edit_to_what_a_callable_reads(folder, code, file):
    sys.path += [str(folder / "far"), str(folder / "mine")]
    (folder / "mine/session.py").write_text(HEAD + code + SHRINK)
    import session

    found = []
    for gain in (1, 1, 2):
        (folder / "far" / file).write_text(f"GAIN = {gain}")
        found.append(settle(session.f))
    assert found[0] == found[1]
    assert (found[0][1], found[2][1]) == (1, 2)
    assert found[0][0] != found[2][0]


def test_what_it_writes_and_installed_packages_do_not_count(folder):
    sys.path.append(str(folder / "far"))
    (folder / "far/kit-1.dist-info").mkdir()
    (folder / "far/kit-1.dist-info/RECORD").write_text("kit/__init__.py,,\nkit-1.dist-info/RECORD,,\n")
    code = "import kit\ndef gain(_):\n    with open('log', 'a') as log: log.write('.')\n    return 1"
    (folder / "mine/mine.py").write_text(HEAD + code + SHRINK)
    first = settle("mine/mine.py:f")
    (folder / "far/kit/__init__.py").write_text("# upgraded")
    assert settle("mine/mine.py:f") == first


def test_a_sweep_over_files_can_grow(folder):
    (folder / "mine/mine.py").write_text(HEAD + "gain = np.loadtxt" + SHRINK)
    for name in "ab":
        (folder / name).write_text("1")
    short, long = (
        prechecked(load(LINK, detectors={"mine": {"type": "mine/mine.py:f", "data": list(names)}})).points[0]
        for names in ("a", "ab")
    )
    assert short.fingerprint() == long.fingerprint()


def test_a_run_computes_again_after_an_edit(folder):
    code = "sys.path.insert(0, str(FAR))\nfrom value import GAIN\ngain = lambda _: GAIN"
    (folder / "mine/mine.py").write_text(HEAD + code + SHRINK)
    errors, mine = [], {"mine": {"type": "mine/mine.py:f", "iterations": 2}}
    for gain, out in ((1, "out"), (2, "out"), (2, None)):
        (folder / "far/value.py").write_text(f"GAIN = {gain}")
        errors.append(otfs_sim.run(LINK, detectors=mine, trials=5, jobs=1, out=out).rows[0]["nmse_db"])
    assert errors[0] != errors[1] == errors[2]


class Matched:
    def __init__(self, cell):
        pass

    def detect(self, operator, y):
        return operator.adjoint(y)


def test_a_callable_runs_from_four_threads():
    def run(_):
        return otfs_sim.run(LINK, detectors=Matched, trials=5, jobs=1, progress=False).rows[0]["nmse_db"]

    interval = sys.getswitchinterval()
    with ThreadPoolExecutor(4) as pool:
        sys.setswitchinterval(1e-5)
        try:
            assert len(set(pool.map(Plugin.locate, [Matched] * 8))) == 1
        finally:
            sys.setswitchinterval(interval)
        assert list(pool.map(run, range(4))) == [run(0)] * 4


def test_a_codes_key_covers_what_it_reads(folder):
    code = """
def encode(bits): return np.tile(bits, int(np.loadtxt("far/repeats")))
def decode(llrs): return sum(np.hsplit(llrs, int(np.loadtxt("far/repeats"))))
CODE = encode, decode"""
    (folder / "mine/mine.py").write_text(HEAD + code)
    found = []
    for repeats in "223":
        (folder / "far/repeats").write_text(repeats)
        (point,) = prechecked(load(LINK, set={"payload.bits": 4, "payload.code": "mine/mine.py:CODE"})).points
        found.append((point.fingerprint(), point.link.payload.format.coded_bits))
    assert found[0] == found[1]
    assert found[0][0] != found[2][0]
    assert (found[0][1], found[2][1]) == (40, 60)
