"""How to fit a model, with nothing left to work out."""

import math
from dataclasses import dataclass, replace

# As a scale: the metric has its own.
OWN_SCALE = "own"


@dataclass(frozen=True)
class Spec:
    metric: str
    scale: str
    p: float | None = None  # The power of minkowski, if one was given.
    feature_weights: tuple[tuple[str, float], ...] = ()  # Those that were given.
    learns_weights: bool = False
    learn_map: bool = False
    kriging: bool = False
    log_target: bool = False
    seed: int = 0
    k: int = 1
    # "sqrt", "auto" or "thorough", if k or the whole model is chosen afresh when the rows change.
    k_rule: str | None = None
    weights: str = "uniform"
    class_weight: str = "none"
    local_linear: bool = False
    cutoff: tuple[str, float] | None = None  # A label, and the share at which it is predicted.
    chose_cutoff: bool = False  # Whether knn chose that, and so may choose it again.

    @property
    def weighs_features(self) -> bool:
        return self.learns_weights or bool(self.feature_weights)

    @property
    def learns_from_target(self) -> bool:
        """Whether the distances depend on the target, so that leave-one-out would flatter."""
        return self.learns_weights or self.learn_map or self.kriging

    @property
    def distance(self) -> Spec:
        """Only what decides the distances. Specs that agree in it can share one search."""
        plain = replace(self, k=1, k_rule=None, weights="uniform", class_weight="none")
        return replace(plain, local_linear=False, cutoff=None, chose_cutoff=False)

    @property
    def typed_cutoff(self) -> str | None:
        """As --cutoff takes it."""
        return self.cutoff and "{}={}".format(*self.cutoff)

    def with_kriging(self) -> Spec:
        """Kriging learns coordinates of its own from standardised columns, even for places."""
        return replace(self, kriging=True, metric="euclidean", scale="standard")

    def without_chosen_cutoff(self) -> Spec:
        return replace(self, cutoff=None, chose_cutoff=False) if self.chose_cutoff else self

    def for_rows(self, n_rows: int) -> Spec:
        """Under any rule k starts at √n/2, on which `validation` may then improve."""
        if self.k_rule:
            return replace(self, k=rule_of_thumb(n_rows))
        return replace(self, k=min(self.k, n_rows)) if self.kriging else self


def rule_of_thumb(n_rows: int) -> int:
    """The odd number nearest √n / 2."""
    return 2 * math.floor(math.sqrt(n_rows) / 4) + 1
