"""Options that others leave with no effect."""

from knn_cli.options import Options
from knn_cli.search.metrics import metric_named

_NOT_FOR_TEXT = (
    "p", "feature_weights", "learn_map", "local_linear", "lat", "lon", "features", "categorical",
    "kriging",
)  # fmt: skip


def unused_options(options: Options) -> dict[str, str]:
    """The options that are given but can have no effect, each with the reason."""
    name = options.metric or ("haversine" if options.lat or options.lon else "euclidean")
    metric = metric_named(name)
    reasons = {}
    if not metric.takes_p:
        reasons["p"] = "it is the power of --metric minkowski"
    if not metric.scalable and not options.scale == metric.default_scale == "none":
        reasons["scale"] = f"{name} has a scale of its own"
    if not metric.weighable:
        reasons["feature_weights"] = f"{name} does not weigh columns"
    if name != "euclidean":
        reasons["learn_map"] = "it needs --metric euclidean"
    if options.metric not in (None, "euclidean"):
        reasons["kriging"] = "it learns a distance of its own, and takes no other --metric"
    if options.kriging:
        own = ["feature_weights", "learn_map", "local_linear"]
        own += ["weights"] if options.weights != "uniform" else []
        own += ["scale"] if options.scale != "standard" else []
        reasons |= dict.fromkeys(own, "--kriging learns that itself")
    if not options.kriging or options.task == "classify":
        reasons["log_target"] = "it needs --kriging, and a target that is a number"
    if metric.reads != "coordinates":
        reasons |= dict.fromkeys(("lat", "lon"), "it is for --metric haversine")
    if options.text:
        why = "--text compares words alone, under cosine distance"
        reasons |= dict.fromkeys(_NOT_FOR_TEXT, why)
        if len(options.text) > 1 or set("*?:") & set(options.text[0]):  # It may be several.
            del reasons["feature_weights"]
        if name != "cosine":
            reasons["metric"] = why
        if options.scale != "none":
            reasons["scale"] = why
    if options.task == "regress":
        reasons["cutoff"] = "the target is a number; --task classify makes it a class"
        if options.class_weight != "none":
            reasons["class_weight"] = reasons["cutoff"]
    return {name: reason for name, reason in reasons.items() if getattr(options, name)}


def unused_in_all(variants: list[Options]) -> dict[str, str]:
    first, *others = map(unused_options, variants)
    return {name: why for name, why in first.items() if all(name in each for each in others)}
