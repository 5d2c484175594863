"""Finding options that were given but have no effect, such as --p without --metric minkowski."""

from knn_cli.options import Options
from knn_cli.search.metrics import metric_named

_NOT_FOR_TEXT = (
    "p", "feature_weights", "learn_map", "local_linear", "lat", "lon", "features", "categorical",
    "kriging",
)  # fmt: skip


def unused_options(options: Options) -> dict[str, str]:
    """Return the options that were given but can have no effect, each with the reason."""
    name = options.metric or ("haversine" if options.compared_coordinates else "euclidean")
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
        learned = ["feature_weights", "learn_map", "local_linear"]
        if options.weights != "uniform":
            learned.append("weights")
        if options.scale != "standard":
            learned.append("scale")
        reasons |= dict.fromkeys(learned, "--kriging learns that itself")
    if not options.kriging or options.task == "classify":
        reasons["log_target"] = "it needs --kriging, and a target that is a number"
    if metric.reads != "coordinates":
        reasons |= dict.fromkeys(("lat", "lon"), "it is for --metric haversine")
    if options.text:
        why = "--text compares words alone, under cosine distance"
        reasons |= dict.fromkeys(_NOT_FOR_TEXT, why)
        # Several texts can be weighed against each other, and a pattern or range may name several.
        if len(options.text) > 1 or set("*?:") & set(options.text[0]):
            del reasons["feature_weights"]
        if name != "cosine":
            reasons["metric"] = why
        if options.scale != "none":
            reasons["scale"] = why
    if options.limits_distance:
        reasons = {option: why for option, why in reasons.items() if option not in ("lat", "lon")}
    if options.task == "regress":
        reasons["cutoff"] = "the target is a number; --task classify makes it a class"
        if options.class_weight != "none":
            reasons["class_weight"] = reasons["cutoff"]
    return {option: reason for option, reason in reasons.items() if getattr(options, option)}


def unused_in_all(variants: list[Options]) -> dict[str, str]:
    """Return the options that have no effect in any of the variants, each with the reason."""
    first, *others = map(unused_options, variants)
    return {name: why for name, why in first.items() if all(name in unused for unused in others)}
