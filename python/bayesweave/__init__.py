"""Inference in Bayesian networks of discrete and continuous variables."""

import importlib
import typing

from bayesweave import distributions, examples, plot
from bayesweave.answers import Explanation, Probability
from bayesweave.batch import BatchPosterior
from bayesweave.distributions import *  # noqa: F403
from bayesweave.errors import (
    ConvergenceError,
    Error,
    EvidenceError,
    FormatError,
    ImpossibleEvidence,
    ModelError,
    TooLarge,
)
from bayesweave.evidence import Interval, Likelihood
from bayesweave.exact import JunctionTree, VariableElimination, eliminate
from bayesweave.expressions import (
    Expression,
    Handle,
    abs,
    arctan2,
    cos,
    exp,
    log,
    maximum,
    minimum,
    sin,
    sqrt,
    tanh,
    where,
)
from bayesweave.factors import Canonical, ConditionalCanonical, Table
from bayesweave.fitting import FitReport, FittedNetwork, fit
from bayesweave.gibbs import GibbsSampler
from bayesweave.network import Network
from bayesweave.progress import Progress
from bayesweave.propagation import BeliefPropagation
from bayesweave.results import Posterior
from bayesweave.runtime import build_info, set_threads
from bayesweave.samplers import (
    ImportanceSampler,
    LikelihoodWeighting,
    PriorSampler,
    RejectionSampler,
)
from bayesweave.samples import Chains, Samples
from bayesweave.temporal import DynamicNetwork, Estimate, ExactFilter, ParticleFilter, Track

if typing.TYPE_CHECKING:
    from bayesweave.formats import from_pgmpy, from_pyagrum, load
else:
    # The file readers would be two fifths of the time of the import.
    def __getattr__(name: str) -> object:
        if name not in ("formats", "from_pgmpy", "from_pyagrum", "load"):
            raise AttributeError(f"module 'bayesweave' has no attribute {name!r}")
        formats = importlib.import_module("bayesweave.formats")
        return formats if name == "formats" else globals().setdefault(name, getattr(formats, name))

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__version__: str = build_info()["version"]

__all__ = [
    "BatchPosterior",
    "BeliefPropagation",
    "Canonical",
    "Chains",
    "ConditionalCanonical",
    "ConvergenceError",
    "DynamicNetwork",
    "Error",
    "Estimate",
    "EvidenceError",
    "ExactFilter",
    "Explanation",
    "Expression",
    "FitReport",
    "FittedNetwork",
    "FormatError",
    "GibbsSampler",
    "Handle",
    "ImportanceSampler",
    "ImpossibleEvidence",
    "Interval",
    "JunctionTree",
    "Likelihood",
    "LikelihoodWeighting",
    "ModelError",
    "Network",
    "ParticleFilter",
    "Posterior",
    "PriorSampler",
    "Probability",
    "Progress",
    "RejectionSampler",
    "Samples",
    "Table",
    "TooLarge",
    "Track",
    "VariableElimination",
    "abs",
    "arctan2",
    "build_info",
    "cos",
    "eliminate",
    "examples",
    "exp",
    "fit",
    "from_pgmpy",
    "from_pyagrum",
    "load",
    "log",
    "maximum",
    "minimum",
    "plot",
    "set_threads",
    "sin",
    "sqrt",
    "tanh",
    "where",
]
__all__ += distributions.__all__
