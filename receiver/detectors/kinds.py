"""The one table of detector kinds."""

from receiver.detectors.bayesian import BAYES, MIXTURE
from receiver.detectors.block_omp import BLOCK_OMP
from receiver.detectors.correlator import CORRELATOR
from receiver.detectors.lasso import GROUP_LASSO, LASSO, REAL_SGL, SGL
from receiver.detectors.likelihood import COVARIANCE_ML, SBL
from receiver.detectors.oracle import ORACLE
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
    "correlator": CORRELATOR,
    "block-omp": BLOCK_OMP,
    "covariance-ml": COVARIANCE_ML,
    "sbl": SBL,
    "oracle": ORACLE,
}


def kind_of(type: str | Plugin) -> Kind:
    """A plug-in's code does not run until its kind is checked, fitted or built."""
    return plugin_kind(type) if isinstance(type, Plugin) else KINDS[type]
