"""What RFM and the Gaussian process share: kernel ridge under a metric learned from the targets."""

from typing import ClassVar

from distreg.models.constraints import Constraints
from distreg.models.kernel_ridge import KernelRidge


class LearnedMetricModel(KernelRidge):
    """Kernel ridge whose one kernel depends on the targets, so no two fits share any of it."""

    separate_targets = False
    conditions: ClassVar = {}
    constraints: ClassVar[Constraints] = {
        name: rule for name, rule in KernelRidge.constraints.items() if name != "kernel"
    }

    def _keeps_distances(self, n: int, d: int) -> bool:
        return False

    def shares_factorisation(self, n: int) -> bool:
        return False
