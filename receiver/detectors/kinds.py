"""The one table of detector kinds."""

from receiver.detectors.bayesian import BAYES, MIXTURE
from receiver.detectors.block_omp import BLOCK_OMP
from receiver.detectors.bound import BOUND
from receiver.detectors.correlator import CORRELATOR
from receiver.detectors.lasso import GROUP_LASSO, LASSO, REAL_SGL, SGL
from receiver.detectors.likelihood import COVARIANCE_ML, SBL
from receiver.detectors.matched import MATCHED
from receiver.detectors.oracle import ORACLE
from receiver.detectors.paths import PATHS
from receiver.model import Kind
from receiver.plugins.handle import Plugin
from receiver.plugins.kind import plugin_kind

KINDS = {
    "sgl": SGL,
    "lasso": LASSO,
    "group-lasso": GROUP_LASSO,
    "real-sgl": REAL_SGL,
    "bayes": BAYES,
    "mixture": MIXTURE,
    "paths": PATHS,
    "correlator": CORRELATOR,
    "matched": MATCHED,
    "block-omp": BLOCK_OMP,
    "covariance-ml": COVARIANCE_ML,
    "sbl": SBL,
    "oracle": ORACLE,
    "bound": BOUND,
}


def kind_of(type: str | Plugin) -> Kind:
    """A plug-in's code does not run until its kind is checked, fitted or built."""
    return plugin_kind(type) if isinstance(type, Plugin) else KINDS[type]
