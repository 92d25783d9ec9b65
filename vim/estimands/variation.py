"""Whether a treatment's effect varies at all: a further row, of which the others are shares."""

from superlearner.measures import EffectVariance
from vim.estimands.questions import Question, Row, union
from vim.inputs.study import Study

VARIATION = object()  # Stands for that row's feature, and is unlike any of the caller's.


def add_variation(question: Question, study: Study, whole: int | None = None) -> None:
    """``whole`` is the model with every feature, if it is not to be found from their columns."""
    if question.kind == "predictiveness":
        return
    if not any(isinstance(one, EffectVariance) for one in study.measures.values()):
        return
    columns = study.data.table.all_columns if question.tested else union(*question.sets)
    whole = question.model(columns) if whole is None else whole
    question.rows.append(Row({"feature": VARIATION}, {whole: 1.0}, {0: 1.0}))
    if question.tested:
        question.tested.append((columns, ()))
