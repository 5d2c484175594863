"""Settings that others leave with no effect."""

from knn_cli.search.metrics import metric_named
from knn_cli.settings import Settings


def conflicts(settings: Settings) -> dict[str, str]:
    """The settings that are given but can have no effect, each with the reason."""
    name = settings.metric or ("haversine" if settings.lat or settings.lon else "euclidean")
    metric = metric_named(name)
    reasons = {}
    if not metric.takes_p:
        reasons["p"] = "it is the power of --metric minkowski"
    if not metric.scalable and not settings.scale == metric.default_scale == "none":
        reasons["scale"] = f"{name} has a scale of its own"
    if not metric.weighable:
        reasons["feature_weights"] = f"{name} does not weigh columns"
    if name != "euclidean":
        reasons["learn_map"] = "it needs --metric euclidean"
    if metric.reads != "coordinates":
        reasons |= dict.fromkeys(("lat", "lon"), "it is for --metric haversine")
    if settings.text:
        others = ["p", "feature_weights", "learn_map", "local_linear", "lat", "lon"]
        others += ["features", "categorical"] + ["metric"] * (name != "cosine")
        others += ["scale"] * (settings.scale != "none")
        reasons |= dict.fromkeys(others, "--text compares words alone, under cosine distance")
    if settings.task == "regress" and settings.class_weight != "none":
        reasons["class_weight"] = "the target is a number; --task classify makes it a class"
    return {name: reason for name, reason in reasons.items() if getattr(settings, name)}
