"""The default method: an expert for each modality, a joint expert, and a gate that weighs them row by row.

`method` has the steps of a fit, and `model` the steps of a prediction. docs/method.md explains both.
"""
