"""Leak-free nested cross-validation of multi-target regression models."""

from importlib import import_module
from typing import TYPE_CHECKING

from distreg.version import __version__ as __version__

if TYPE_CHECKING:
    from distreg.commands.check import check as check
    from distreg.commands.run import run as run
    from distreg.data.new_inputs import PredictionWarning as PredictionWarning
    from distreg.errors import DistregError as DistregError
    from distreg.errors import IncompleteStudy as IncompleteStudy
    from distreg.final.model import load_model as load_model
    from distreg.models.gaussian_process import GaussianProcess as GaussianProcess
    from distreg.models.jwmr import JWMR as JWMR
    from distreg.models.kernel_ridge import KernelRidge as KernelRidge
    from distreg.models.linear import LRR as LRR
    from distreg.models.linear import LSR as LSR
    from distreg.models.linear import Ridge as Ridge
    from distreg.models.linear import TraceNorm as TraceNorm
    from distreg.models.mean import Mean as Mean
    from distreg.models.mmr import MMR as MMR
    from distreg.models.okl import OKL as OKL
    from distreg.models.rfm import RFM as RFM
    from distreg.models.sparse import L21 as L21
    from distreg.models.sparse import RLRSS as RLRSS
    from distreg.models.sparse import RSR as RSR
    from distreg.models.sparse import GroupLasso as GroupLasso
    from distreg.report.study_results import load_results as load_results
    from distreg.search.estimator import EdgeWarning as EdgeWarning
    from distreg.search.estimator import Search as Search
else:
    # Editors read the imports above. At run time each name loads on first use, so that
    # `distreg --help` imports nothing heavy.
    _HOMES = {
        "check": "commands.check",
        "run": "commands.run",
        "PredictionWarning": "data.new_inputs",
        "DistregError": "errors",
        "IncompleteStudy": "errors",
        "load_results": "report.study_results",
        "load_model": "final.model",
        "GaussianProcess": "models.gaussian_process",
        "JWMR": "models.jwmr",
        "KernelRidge": "models.kernel_ridge",
        "LRR": "models.linear",
        "LSR": "models.linear",
        "Ridge": "models.linear",
        "TraceNorm": "models.linear",
        "Mean": "models.mean",
        "MMR": "models.mmr",
        "OKL": "models.okl",
        "RFM": "models.rfm",
        "L21": "models.sparse",
        "RLRSS": "models.sparse",
        "RSR": "models.sparse",
        "GroupLasso": "models.sparse",
        "EdgeWarning": "search.estimator",
        "Search": "search.estimator",
    }
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'distreg' has no attribute {name!r}")
        return getattr(import_module(f"distreg.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
