"""Questions about a fitted model: why it gave an answer, what each column is worth, and what is wrong with the data.

Everything here works from a `Predictor`, so the estimators, the server and the commands can all call it. The public
functions that take or fit an estimator, such as `fusewise.importance`, are thin wrappers in `estimators/` or,
if they read test rows' labels, in `evaluation/`.
"""
