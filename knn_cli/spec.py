"""The settings with which a model is fitted, after the user's options have been resolved."""

import math
from dataclasses import dataclass, replace

# The value of `Spec.scale` when the metric decides the scaling itself.
OWN_SCALE = "own"


@dataclass(frozen=True)
class Spec:
    metric: str
    scale: str
    p: float | None = None  # The power of the Minkowski distance, if the user gave one.
    feature_weights: tuple[tuple[str, float], ...] = ()  # The (name, weight) pairs the user gave.
    learns_weights: bool = False
    learn_map: bool = False
    kriging: bool = False
    log_target: bool = False
    seed: int = 0
    k: int = 1
    # How k is chosen: "sqrt", "auto", or "thorough", which chooses the whole model. The choice is
    # made again whenever the training rows change. This is None if k is fixed.
    k_rule: str | None = None
    weights: str = "uniform"
    class_weight: str = "none"
    local_linear: bool = False
    # A label, and the share of the vote at or above which that label is predicted.
    cutoff: tuple[str, float] | None = None
    chose_cutoff: bool = False  # Whether knn chose the cut-off itself, and so may choose it again.

    @property
    def weighs_features(self) -> bool:
        return self.learns_weights or bool(self.feature_weights)

    @property
    def learns_from_target(self) -> bool:
        """Whether the distances depend on the target, which makes leave-one-out optimistic."""
        return self.learns_weights or self.learn_map or self.kriging

    @property
    def distance(self) -> Spec:
        """This spec with every setting that does not affect the distances reset to its default.

        Two specs whose `distance` is equal can share one search.
        """
        plain = replace(self, k=1, k_rule=None, weights="uniform", class_weight="none")
        return replace(plain, local_linear=False, cutoff=None, chose_cutoff=False)

    @property
    def typed_cutoff(self) -> str | None:
        """The cut-off as it would be typed after --cutoff, such as "fraud=0.2"."""
        if self.cutoff is None:
            return None
        label, share = self.cutoff
        return f"{label}={share}"

    def with_kriging(self) -> Spec:
        """Return this spec with kriging on, which also fixes the metric and the scaling.

        Kriging learns its own space from standardised columns, even from latitude and longitude.
        """
        return replace(self, kriging=True, metric="euclidean", scale="standard")

    def without_chosen_cutoff(self) -> Spec:
        return replace(self, cutoff=None, chose_cutoff=False) if self.chose_cutoff else self

    def for_rows(self, n_rows: int) -> Spec:
        """Return this spec with a k that suits this many training rows.

        Under any `k_rule`, k starts at about √n / 2, and `validation` may then find a better one.
        """
        if self.k_rule:
            return replace(self, k=rule_of_thumb(n_rows))
        return replace(self, k=min(self.k, n_rows)) if self.kriging else self


def rule_of_thumb(n_rows: int) -> int:
    """Return the odd number nearest √n / 2, as a k for n training rows."""
    return 2 * math.floor(math.sqrt(n_rows) / 4) + 1
