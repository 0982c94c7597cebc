"""PDF's formulas, which take NumPy arrays without importing PyTorch."""

from typing import Any, get_args

from fusewise.errors import InputError
from fusewise.fusion import pdf
from fusewise.fusion.arguments import PRESENT, Option, Shaped, at_least, checked, one_of, probabilities, switch


def _function(name: str, value: Any) -> None:
    if not callable(value):
        raise InputError(f"{name} must be a function of the logits, such as CERTAINTIES['mcp'], not {value!r}.")


_CONFIDENCE = Shaped("n M", probabilities, masked=True)
_BELIEF: dict[str, Shaped | Option] = {"confidence": _CONFIDENCE, "present": PRESENT, "mono": switch, "holo": switch}
_CALIBRATION: dict[str, Shaped | Option] = {
    "logits": Shaped("n M C"),
    "calibration": one_of(get_args(pdf.Calibration)),
    "certainty": _function,
}

mono_confidence = checked(pdf.mono_confidence, "arrays", confidence=_CONFIDENCE, present=PRESENT)
holo_confidence = checked(pdf.holo_confidence, "arrays", confidence=_CONFIDENCE, present=PRESENT)
co_belief = checked(pdf.co_belief, "arrays", **_BELIEF)
distribution_uniformity = checked(pdf.distribution_uniformity, "arrays", logits=Shaped("... C"))
relative_calibration = checked(
    pdf.relative_calibration, "arrays", certainty=Shaped("n M", at_least(0), masked=True), present=PRESENT
)
calibrated_co_belief = checked(pdf.calibrated_co_belief, "arrays", **_BELIEF, **_CALIBRATION)
masked_softmax = checked(pdf.masked_softmax, "arrays", scores=Shaped("n M", numbers="floats"), present=PRESENT)
pdf_weights = checked(pdf.pdf_weights, "arrays", **_BELIEF, **_CALIBRATION)
