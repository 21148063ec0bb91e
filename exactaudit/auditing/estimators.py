"""What scikit-learn's conventions tell us about a fitted model: which method to call, and with which columns."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from exactaudit.auditing.replies import Reading
from exactaudit.errors import BlackBoxError, InputError, first_few
from exactaudit.io.cells import Cells
from exactaudit.io.labels import POSITIVE_HINT, LabelReader

SCORING_METHODS = ("predict_proba", "decision_function")


def _estimator(model: Any) -> Any:
    """A user may give a method such as `fitted.predict` in its place."""
    return getattr(model, "__self__", model)


def is_fitted_estimator(model: Any) -> bool:
    return hasattr(_estimator(model), "n_features_in_")


def expected_columns(model: Any) -> list[str] | None:
    names = getattr(_estimator(model), "feature_names_in_", None)
    return None if names is None else [str(name) for name in names]


def predictor(model: Any, reading: Reading) -> Callable[[Any], Any]:
    """What to call. A classifier whose replies could not be read is refused here, before any query."""
    predict = getattr(model, "predict", model)
    if not callable(predict):
        raise InputError(f"a model must be callable or have `predict`, and a {type(model).__name__} is neither")
    classes = getattr(_estimator(model), "classes_", None)
    if classes is None or np.ndim(classes) != 1:
        return predict
    try:
        is_positive = LabelReader(reading.pos_label)(Cells.of_values("classes_", classes))
    except InputError:
        found = first_few(map(repr, np.asarray(classes).tolist()))
        hint = (
            POSITIVE_HINT if reading.pos_label is None else f"they must be two, and one of them {reading.pos_label!r}"
        )
        raise BlackBoxError(f"the estimator's classes are {found}; {hint}") from None
    return predict if reading.cutoff is None else _scorer(model, int(is_positive.argmax()), reading.cutoff)


def _scorer(classifier: Any, positive: int, cutoff: Fraction) -> Callable[[Any], Any]:
    """The score of the class at this position. `predict` gives labels, on which a cut-off would change nothing."""
    methods = [getattr(classifier, name) for name in SCORING_METHODS if hasattr(classifier, name)]
    if getattr(classifier, "__name__", None) in SCORING_METHODS:
        methods = [classifier]
    if not methods:
        raise InputError(f"a cutoff needs scores, so give a classifier that has {' or '.join(SCORING_METHODS)}")
    if getattr(methods[0], "__name__", None) == "predict_proba" and not 0 < cutoff <= 1:
        raise InputError("the scores are probabilities, so the cutoff must be above 0 and at most 1; 50% is 0.5")

    def score(X: Any) -> Any:
        scores = np.asarray(methods[0](X))
        if scores.ndim == 2:
            return scores[:, positive]
        return scores if positive == 1 else -scores  # one decision value speaks for the second class

    return score
