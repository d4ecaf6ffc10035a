from pathlib import Path

from foveate.app import schemas
from foveate.app.cli import output
from foveate.core import evaluation, model_file
from tests import pictures
from tests.stand_in.quick_training import demo


def test_the_table_gives_each_score_with_its_interval(capsys):
    scores = schemas.Evaluation.model_validate(evaluation.score(demo().detector, pictures.photo_examples(3)))
    output.tell_scores(scores)
    [total] = [line for line in capsys.readouterr().err.splitlines() if "(all)" in line]
    low, high = scores.recall_interval
    assert f"{scores.recall:.2f} ({low:.2f}–{high:.2f})" in total


def test_scores_of_the_first_release_have_no_interval_and_still_show(capsys):
    model = model_file.load((Path(__file__).parents[2] / "stored/format-1/fast.safetensors").read_bytes())
    output.tell_scores(schemas.Evaluation.model_validate(model.evaluation))
    assert f"{model.evaluation.recall:.2f}  " in capsys.readouterr().err
