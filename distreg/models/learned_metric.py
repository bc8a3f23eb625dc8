"""What RFM and the Gaussian process share: kernel ridge under a metric learned from the targets."""

from typing import ClassVar

from distreg.models.kernel_ridge import KernelRidge


class LearnedMetricModel(KernelRidge):
    """Kernel ridge whose one kernel depends on the targets, so no two fits share any of it."""

    separate_targets = False
    conditions: ClassVar = {}

    def _keeps_distances(self, n: int, d: int) -> bool:
        return False

    def shares_factorisation(self, n: int) -> bool:
        return False
