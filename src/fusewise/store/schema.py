"""Format 2: the name under which each part of a model, and each of its fields, is saved.

These names belong to the format, and the code is free to use others. To rename an attribute, keep its saved name and
say where it went: `Part(Scaler, "scaling", range="seen")` saves the attribute `seen` as "range".
The networks' names are in models/saved_names.py, and the encoders' in their `record` methods.
"""

from fusewise.inference.baseline import Baseline, Profile
from fusewise.inference.baseline.histograms import Histograms
from fusewise.inference.cascade import Cascade, TextPreview
from fusewise.inference.conformal import Conformal
from fusewise.inference.predictor import Predictor, Summary
from fusewise.inference.stages import Stage
from fusewise.learners.blend import Blend
from fusewise.learners.distance import TrainingRange
from fusewise.learners.kernel import Kernel
from fusewise.learners.linear import LinearFallback
from fusewise.learners.outliers import OutlierDetector
from fusewise.learners.scaling import Scaler, Scaling
from fusewise.learners.similarity import Similarity
from fusewise.learners.tables.checks import ColumnChecks
from fusewise.learners.tables.forest import Forest
from fusewise.learners.tables.ranges import ColumnRanges
from fusewise.learners.tables.scaling import TableScaler
from fusewise.learners.tables.trees import Trees
from fusewise.learners.terms import Levels, NGrams
from fusewise.methods.auto.expert import Expert
from fusewise.methods.auto.gate import Gate, Mixer, Perceptron
from fusewise.methods.auto.joint import Joiner, JointExpert
from fusewise.methods.auto.model import AutoModel
from fusewise.methods.auto.pooling import Pooling
from fusewise.methods.auto.signals import Signals
from fusewise.modalities.audio.kind import Audio
from fusewise.modalities.image.kind import Image
from fusewise.modalities.series.kernels import RandomKernels
from fusewise.modalities.series.kind import Series
from fusewise.modalities.series.layout import Layout
from fusewise.modalities.tabular.fields import Field
from fusewise.modalities.tabular.kind import Tabular
from fusewise.modalities.text.kind import HashedText, Text
from fusewise.modalities.vector import Vector
from fusewise.modalities.video.kind import Video
from fusewise.tasks.classification import Classification
from fusewise.tasks.multilabel import MultiLabel
from fusewise.tasks.regression import Regression
from fusewise.tasks.skew import TargetScale


class Part:
    """A class, and its saved fields: those that have their attribute's name, then `saved_name="attribute"`."""

    def __init__(self, cls: type, *same: str, **renamed: str) -> None:
        self.cls = cls
        self.attributes = {name: name for name in same} | renamed  # by saved name


_MODALITY = ("name", "columns", "width", "encoder")
_FEATURES = (*_MODALITY, "centre", "spread")
_TERMS = ("keys", "rarity", "coefficients", "least_known")

PARTS = {
    "predictor": Part(
        Predictor, "task", "modalities", "roles", "model", "outliers", "conformal", "summary", "baseline", "cascade"
    ),
    "summary": Part(
        Summary,
        "rows",
        "held_out",
        "history",
        "columns",
        "label",
        "parameters",
        "feature_names",
        "unlabelled",
        "giveaways",
    ),
    "classification": Part(Classification, "prior", "labels", "dtype", "class_weights", "balanced"),
    "regression": Part(
        Regression, "prior", "scale", "mean", "edges", "centres", "variances", "slope", "shift", "narrowing", "unit"
    ),
    "target scale": Part(TargetScale, "knee", "centre", "deviation", "signed", "origin", "reach"),
    "multilabel": Part(
        MultiLabel, "prior", "labels", "form", "dtype", "at_least_one", "exactly_one", "slopes", "shifts", "thresholds"
    ),
    "conformal": Part(Conformal, "scores", "degraded", "clean", "fewest_scenarios", "classes", "slack"),
    "outlier detector": Part(
        OutlierDetector, "mean", "precision", "probe", "radius_limit", "probe_limit", "largest_score"
    ),
    # What `monitor` compares with
    "baseline": Part(Baseline, "profiles", "independent_rows", "reliance", "agreement", "optimism", "optimism_without"),
    "profile": Part(Profile, "statuses", "directions", "histograms", "related", "correlations"),
    "histograms": Part(Histograms, "is_category", "marks", "counts"),
    # Lazy prediction
    "cascade": Part(Cascade, "order", "stages", "previews", "usual_gaps", "most_doubt", "conformal"),
    "stage": Part(Stage, "task", "weights", "offsets", "dispersion", "usual_change"),
    "text preview": Part(TextPreview, "ngrams", "common", "least_share"),
    # Modalities
    "text": Part(Text, *_MODALITY, "scripts", "names_emoji"),
    "hashed text": Part(HashedText, *_MODALITY, "scripts", "names_emoji", "common"),
    "image": Part(Image, *_MODALITY),
    "audio": Part(Audio, *_MODALITY),
    "video": Part(Video, *_MODALITY),
    "vector": Part(
        Vector, *_FEATURES, "features", "headers", "sketch_width", "zero_is_missing", "is_table", "stand_ins"
    ),
    "series": Part(Series, *_FEATURES, "layout", "kernels", "zero_is_missing"),
    "series layout": Part(Layout, "count", "time_first", "names", "places", "columns"),
    "random kernels": Part(RandomKernels, "weights", "channels", "dilations", "thresholds", "most_positions"),
    "tabular": Part(Tabular, *_FEATURES, "fields", "stand_ins"),
    "field": Part(
        Field,
        "type",
        "format",
        "levels",
        "has_gaps",
        "most_one_hot",
        "units",
        "other_units",
        "zone",
        "closed",
        "currencies",
        "pieces",
        "literal",
    ),
    # The default method
    "auto": Part(
        AutoModel,
        "experts",
        "joint",
        "signals",
        "gate",
        "mixer",
        "least_contribution",
        "weight_power",
        "fade_power",
        "pooling",
    ),
    "pooling": Part(Pooling, "patterns", "products", "far_radii", "full_sizes", "strictness", "mismatch_odds"),
    "expert": Part(Expert, "scaler", "blend", "fallback", "detector", "presence", "radius_limit", "damage_limit"),
    "joint expert": Part(JointExpert, "joiner", "blend", "reliance"),
    "joiner": Part(Joiner, "shares", "reads_gaps", "stacks", "gap_size"),
    "signals": Part(Signals, "size_offset", "ratio_offset", "radius_softness", "damage_softness", "least_familiarity"),
    "gate": Part(
        Gate,
        "network",
        "log_sharpness",
        "overlap",
        "fallback_bias",
        "fallback_slope",
        "floor_bias",
        "least_floor",
        "confidence_margin",
    ),
    "mixer": Part(Mixer, "network", "alpha", "alpha_margin"),
    "perceptron": Part(
        Perceptron, "centre", "scale", "hidden_weights", "hidden_bias", "output_weights", "output_bias", "largest_input"
    ),
    # Learners
    "scaler": Part(Scaler, "scaling", range="seen"),
    "range": Part(
        TrainingRange, "low", "high", "mean", "precision", "wild", "most_wild_cells", "reach", "largest_score"
    ),
    "scaling": Part(Scaling, "transform", "knots", "centre", "gain"),
    "blend": Part(Blend, "learners", "weights", "dispersion"),
    "kernel": Part(Kernel, "anchors", "clean_anchors", "coefficients", "similarity", "damage_coefficients"),
    "similarity": Part(Similarity, "shape", "gamma", "smoothing"),
    "n-grams": Part(NGrams, *_TERMS, "shortest_run", "longest_run", "longest_text"),
    "levels": Part(Levels, *_TERMS, "columns"),
    "trees": Part(Trees, "forest"),
    "forest": Part(
        Forest,
        "leaf_values",
        "directions",
        "tree",
        "column",
        "threshold",
        "gap_goes_left",
        "left_leaves",
        "left_categories",
    ),
    "table scaler": Part(
        TableScaler,
        "ranges",
        "reads_gaps",
        "knots",
        "coordinates",
        "one_hot",
        "centre",
        "gain",
        "importance",
        "gap_size",
    ),
    "column ranges": Part(
        ColumnRanges,
        "low",
        "high",
        "tails",
        "far_tails",
        "typical",
        "levels",
        "blank_share",
        "unknown_share",
        "near_zero",
        "zero_share",
        "trend",
        "rare_side",
        "most_in_tails",
        "most_in_far_tails",
        "rows",
    ),
    "column checks": Part(
        ColumnChecks, "names", "ranges", "importance", "rare", "least_share", "least_rise", "least_surprise"
    ),
    "linear fallback": Part(LinearFallback, "means", "axes", "axis_variances", "other_variance"),
}
