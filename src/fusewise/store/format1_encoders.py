"""The settings of pretrained encoders that format 1 did not save, because they were constants in its code.

These values describe models that users already have, so they never change.
"""

from typing import Any

_PICTURE = {
    "background": "white",
    "full_scales": [1, 255, 65_535],
    "least_fill": 0.25,
    "resampling": "bicubic",
    "reducing_gap": 3,
}
UNSAVED_SETTINGS: dict[str, dict[str, Any]] = {
    "text": {},
    "image": _PICTURE,
    "video": {**_PICTURE, "segment_power": 0.5},
    "audio": {
        "window": 160_000,
        "padding_step": 2560,
        "padding_doubles_at": 40_960,
        "quietest": 1e-5,
        "whisper_level": 0.1,
    },
}


def with_format1_settings(kind: str, encoder: dict[str, Any]) -> dict[str, Any]:
    """An encoder's record, with format 1's value for each setting that it lacks. The user's own encoder has none."""
    if "settings" not in encoder:
        return encoder
    return encoder | {"settings": UNSAVED_SETTINGS.get(kind, {}) | encoder["settings"]}
