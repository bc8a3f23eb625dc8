"""What RFM and the Gaussian process share: kernel ridge under a metric learned from the targets."""

from typing import ClassVar

from distreg.arrays import Array
from distreg.models.base import Offers
from distreg.models.kernel_ridge import KernelRidge


class LearnedMetricModel(KernelRidge):
    """Kernel ridge whose one kernel depends on the targets, so no two fits share any of it."""

    offers = Offers(metric=True)
    separate_targets = False
    conditions: ClassVar = {}

    feature_importances_: Array

    def _keeps_distances(self, n: int, d: int) -> bool:
        return False

    def shares_factorisation(self, n: int) -> bool:
        return False
