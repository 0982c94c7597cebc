"""Turns a model of format 1 into the tree of format 2. It works on data alone.

Format 1 left many constants in its code. Their values here describe users' models, so they never change.
"""

from typing import Any

import numpy as np
import safetensors.numpy

from fusewise.store.tree import escaped, part

Tree = dict[str, Any]
Arrays = dict[str, np.ndarray]

_PICTURE = {
    "background": "white",
    "full_scales": [1, 255, 65_535],
    "least_fill": 0.25,
    "ranges": None,
    "stretches": True,
    "resampling": "bicubic",
    "reducing_gap": 3,
}
_DECODING: dict[str, dict[str, Any]] = {  # for any encoder, the user's own included
    "image": {**_PICTURE, "side": None},
    "video": {**_PICTURE, "side": None, "frames": 8, "stored_order": True},
    "audio": {"plain_mix": True},
}
_PRETRAINED: dict[str, dict[str, Any]] = {
    "text": dict.fromkeys(["unpacked", "prompt", "lower_case", "pooling", "dense"]),
    "image": {"blue_first": None, "leading_tokens": 1},
    "video": {"blue_first": None, "leading_tokens": 1, "segment_power": 0.5},
    "audio": {
        "keeps_gain": None,
        "masks_padding": None,
        "window": 160_000,
        "padding_step": 2560,
        "padding_doubles_at": 40_960,
        "quietest": 1e-5,
        "whisper_level": 0.1,
    },
}
_SIGNALS = {
    "size_offset": 0.02,
    "ratio_offset": 0.05,
    "radius_softness": 0.03,
    "damage_softness": 0.04,
    "least_familiarity": 0.02,
}
_GATE = {
    "fallback_bias": 10.0,
    "fallback_slope": 13.5,
    "floor_bias": -3.0,
    "least_floor": 1e-6,
    "confidence_margin": 0.01,
}


def migrate(manifest: dict[str, Any], weights: bytes) -> Tree:
    """From format 1's model.json and safetensors."""
    arrays, modalities, summary = _arrays(manifest, weights), manifest["modalities"], manifest["summary"]
    task = part(
        "classification",
        prior=arrays["classes.prior"][None],
        class_weights=arrays["classes.weights"],
        balanced=manifest["parameters"]["class_weight"] == "balanced",
        **manifest["classes"],
    )
    conformal = part(
        "conformal",
        scores=arrays["held_out.scores"],
        degraded=arrays["held_out.trouble"],
        clean=manifest["held_out"]["clean"],
        fewest_scenarios=200,
        classes=None,
        slack=0.0,
    )
    return part(
        "predictor",
        task=task,
        modalities=[_modality(own, _section(arrays, f"encoder{m}")) for m, own in enumerate(modalities)],
        roles=manifest["roles"],
        model=_model(manifest["model"]["name"], manifest["model"]["config"], _section(arrays, "model")),
        outliers=_outliers(_section(arrays, "sentry"), [own["width"] for own in modalities]),
        conformal=conformal,
        baseline=None,
        cascade=None,
        summary=part(
            "summary",
            feature_names=None,
            unlabelled=0,
            **escaped({"label": None, "parameters": manifest["parameters"] | {"keep_rows": True}} | summary),
            giveaways=[],
        ),
    )


def _arrays(manifest: dict[str, Any], weights: bytes) -> Arrays:
    if not any("custom" in (own["encoder"] or {}) for own in manifest["modalities"]):
        return safetensors.numpy.load(weights)
    # The user's own module may hold bfloat16, which NumPy lacks.
    import torch
    from safetensors.torch import load

    return {name: (own.float() if own.dtype == torch.bfloat16 else own).numpy() for name, own in load(weights).items()}


def _section(arrays: Arrays, prefix: str) -> Arrays:
    return {name.removeprefix(f"{prefix}."): own for name, own in arrays.items() if name.startswith(f"{prefix}.")}


def _modality(saved: dict[str, Any], encoder_weights: Arrays) -> Tree:
    own = dict(saved)
    kind = own.pop("kind")
    if record := own["encoder"]:
        pretrained = {} if "custom" in record else _PRETRAINED[kind] | record["settings"]
        record = record | {"settings": _DECODING.get(kind, {}) | pretrained}
        own["encoder"] = part("encoder", record=record, weights=encoder_weights)
    if kind == "text":
        own |= {"scripts": None, "names_emoji": False}
    if kind in ("vector", "tabular"):
        own["centre"], own["spread"] = np.array(own["centre"], float), np.array(own["spread"], float)
        own["stand_ins"] = None
    if kind == "vector":
        own["sketch_width"] = 4096 if own.pop("sketched") else None
        own["is_table"] = False
    if kind == "tabular":
        with_gaps = own.pop("gappy")
        own["fields"] = [_field(field, place in with_gaps) for place, field in enumerate(own["fields"])]
    return part(kind, **own)


def _field(saved: dict[str, Any], has_gaps: bool) -> Tree:
    return part(
        "field",
        type=saved["type"],
        format=saved.get("spelling"),
        levels=saved.get("levels"),
        has_gaps=has_gaps,
        most_one_hot=256,
        units=None,
        other_units=None,
        zone="UTC",
        closed=False,
        currencies=None,
        pieces=1,
        literal=True,
    )


def _outliers(arrays: Arrays, widths: list[int]) -> list[Tree]:
    """Format 1 had one detector for all the modalities, and limited the sum of squares rather than their mean."""
    detectors, start = [], 0
    for width, (sum_limit, probe_limit) in zip(widths, arrays["limits"].T.tolist()):
        own = {name: arrays[name][start : start + width] for name in ("mean", "precision", "probe")}
        limits = {"radius_limit": sum_limit / width, "probe_limit": probe_limit, "largest_score": 1e6}
        detectors.append(part("outlier detector", **own, **limits))
        start += width
    return detectors


def _model(name: str, config: dict[str, Any], arrays: Arrays) -> Tree:
    if name != "auto":
        return part("model", name=name, record={"config": config, "tensors": arrays})
    count = len(config["scalers"])
    joiner = part("joiner", shares=arrays["shares"], reads_gaps=np.zeros(count, bool), stacks=False, gap_size=0.0)
    joint = (
        part("joint expert", joiner=joiner, blend=_blend(config, arrays, count), reliance=None) if count > 1 else None
    )
    scalars = {scalar: arrays[f"gate.{scalar}"] for scalar in ("log_sharpness", "overlap")}
    return part(
        "auto",
        experts=[_expert(config, arrays, m) for m in range(count)],
        joint=joint,
        signals=part("signals", **_SIGNALS),
        gate=part("gate", network=_network(_section(arrays, "gate.judge")), **scalars, **_GATE),
        mixer=part(
            "mixer", network=_network(_section(arrays, "mixer.judge")), alpha=arrays["mixer.alpha"], alpha_margin=0.02
        ),
        least_contribution=1e-3,
        weight_power=1.0,
        fade_power=0.0,
        pooling=None,
    )


def _expert(config: dict[str, Any], arrays: Arrays, m: int) -> Tree:
    scaler, linear = _section(arrays, f"scalers.{m}"), _section(arrays, f"discriminants.{m}")
    width, transform = config["scalers"][m]["width"], config["scalers"][m]["transform"]
    seen = part(
        "range",
        **{name: scaler[name] for name in ("low", "high", "mean", "precision", "wild")},
        most_wild_cells=(width > 3) + width // 50,
        reach=float(scaler["reach"]),
        largest_score=50.0,
    )
    scaling = part("scaling", transform=transform, **{name: scaler[name] for name in ("knots", "centre", "gain")})
    fallback = part(
        "linear fallback",
        means=linear["means"],
        axes=linear["axes"],
        axis_variances=linear["variances"],
        other_variance=float(linear["rest"]),
    )
    radius_limit, damage_limit = arrays["limits"][:, m].tolist()
    return part(
        "expert",
        scaler=part("scaler", range=seen, scaling=scaling),
        blend=_blend(config, arrays, m),
        fallback=fallback,
        detector=None,
        presence=None,
        radius_limit=radius_limit - _SIGNALS["size_offset"],
        damage_limit=damage_limit,
    )


def _blend(config: dict[str, Any], arrays: Arrays, place: int) -> Tree:
    """A format 1 expert is a blend of one kernel."""
    settings, own = config["experts"][place], _section(arrays, f"experts.{place}")
    kernel = part(
        "kernel",
        anchors=own["anchors"],
        clean_anchors=settings["clean"],
        coefficients=own["coefficients"][:, :-1].copy(),
        similarity=part("similarity", shape="rbf", gamma=settings["gamma"], smoothing=0.0),
        damage_coefficients=own["coefficients"][:, -1].copy(),
    )
    return part("blend", learners=[kernel], weights=[1.0], dispersion=1.0)


def _network(arrays: Arrays) -> Tree:
    return part(
        "perceptron",
        centre=arrays["centre"],
        scale=arrays["scale"],
        hidden_weights=arrays["first"],
        hidden_bias=arrays["first_bias"],
        output_weights=arrays["last"],
        output_bias=arrays["last_bias"],
        largest_input=6.0,
    )
