"""The one table of built-in models."""

from distreg.models.base import Model
from distreg.models.gaussian_process import GaussianProcess
from distreg.models.jwmr import JWMR
from distreg.models.kernel_ridge import KernelRidge
from distreg.models.linear import LRR, LSR, Ridge, TraceNorm
from distreg.models.mean import Mean
from distreg.models.mmr import MMR
from distreg.models.okl import OKL
from distreg.models.rfm import RFM
from distreg.models.sparse import L21, RLRSS, RSR, GroupLasso

MODELS: dict[str, type[Model]] = {
    "mean": Mean,
    "lsr": LSR,
    "ridge": Ridge,
    "trace_norm": TraceNorm,
    "group_lasso": GroupLasso,
    "l21": L21,
    "lrr": LRR,
    "rlrss": RLRSS,
    "rsr": RSR,
    "kernel_ridge": KernelRidge,
    "rfm": RFM,
    "gaussian_process": GaussianProcess,
    "okl": OKL,
    "mmr": MMR,
    "jwmr": JWMR,
}
NAMES = {model: name for name, model in MODELS.items()}

SOLVER_VERSION = 2
"""Part of every unit's key. Raise it when a change alters results beyond a solver's tolerance."""
