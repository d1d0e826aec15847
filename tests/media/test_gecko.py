import io
import json
import re

import pytest
from PIL import Image

import rubricate
from rubricate.core.errors import InputError
from rubricate.data.rubric_files.book import RubricEntry
from rubricate.data.rubric_files.writing import write_rubrics

PROMPT = "Three red apples, no banana"


def asks(first, last, question, expected="yes", wrong=(), **fields):
    item = {"first_word": first, "last_word": last, "type": "object", "question": question, "support": "stated"}
    if wrong:
        return item | {"expected": "choice", "right_choice": expected, "wrong_choices": list(wrong)} | fields
    return item | {"expected": expected, "right_choice": "", "wrong_choices": []} | fields


QUESTIONS = [
    asks(3, 3, "Is there an apple?"),
    asks(1, 1, "How many apples are there?", "3", ["2", "4"], type="count"),
    asks(2, 2, "What colour are the apples?", "red", ["yellow", "green"], type="attribute"),
    asks(4, 5, "Is there a banana?", "no"),
]


class Scripted:
    """A judge that writes the given questions, and then gives the given verdicts (or the first on offer)."""

    def __init__(self, questions=QUESTIONS, verdicts=()):
        self.questions, self.verdicts, self.writes, self.looks = questions, verdicts, [], []

    def __call__(self, prompt, schema, media):
        if "questions" in schema["properties"]:
            self.writes.append((prompt, schema, media))
            return {"questions": self.questions}
        self.looks.append((prompt, schema, media))
        slots = [schema["$defs"][slot["$ref"].rpartition("/")[2]] for slot in schema["properties"].values()]
        verdicts = self.verdicts or [slot["properties"]["verdict"]["enum"][0] for slot in slots]
        return {f"c{n}": {"evidence": "Seen.", "verdict": v, "confidence": "clear"} for n, v in enumerate(verdicts, 1)}


@pytest.fixture
def data(tmp_path, jsonl):
    red, blue = (Image.new("RGB", (16, 16), colour) for colour in ("red", "blue"))
    red.save(tmp_path / "still.png")
    red.save(tmp_path / "moving.gif", save_all=True, append_images=[blue])
    (tmp_path / "clip.mp4").write_bytes(b"\0\0\0\x18ftypisom")
    red.save(whole := io.BytesIO(), "png")
    (tmp_path / "cut.png").write_bytes(whole.getvalue()[:50])
    return lambda response="still.png", prompt=PROMPT, **row: jsonl([{"prompt": prompt, "response": response} | row])


def grade(path, metric="gecko_text2image", **options):
    (score,) = rubricate.evaluate(path, metrics=[metric], **options).scores
    return score


def rubrics_of(score):
    return [verdict.evaluated_rubric for verdict in score.rubric_verdicts]


@pytest.mark.parametrize(
    ("metric", "response"), [("gecko_text2image", "still.png"), ("gecko_text2video", "moving.gif")]
)
def test_a_row_takes_two_calls(metric, response, data, simulator):
    judge = simulator()
    score = grade(data(response), metric, **judge.options)
    assert (score.score, len(score.rubric_verdicts), judge.stats()["requests"]) == (1, 1, 2)


@pytest.mark.parametrize(
    ("verdicts", "met"),
    [
        (["yes", "B", "B", "no"], [True, True, True, True]),
        (["yes", "A", "B", "yes"], [True, False, True, False]),
        (["no", "D", "D", "no"], [False, False, False, True]),
    ],
)
def test_the_score_is_the_share_of_expected_answers(verdicts, met, data):
    score = grade(data(), judge=Scripted(verdicts=verdicts))
    assert [verdict.verdict for verdict in score.rubric_verdicts] == met
    assert score.score == sum(met) / 4
    assert [rubric.source for rubric in rubrics_of(score)] == ["apples,", "Three", "red", "no banana"]


def test_the_viewer_learns_nothing_of_the_prompt_or_the_answers(data):
    one = Scripted([asks(2, 2, "What colour is it?", "red", ["green", "blue"]), asks(3, 3, "Is there a pear?")])
    other = Scripted([asks(2, 2, "What colour is it?", "green", ["blue", "red"]), asks(3, 4, "Is there a pear?", "no")])
    grade(data(prompt="A red pear"), judge=one)
    grade(data(prompt="Something green, no pear"), judge=other)
    assert one.looks == other.looks
    assert (len(one.looks[0][2]), len(one.writes[0][2])) == (1, 0)


@pytest.mark.parametrize(
    "unsupported",
    [
        asks(6, 6, "Is there a table?"),
        asks(0, 2, "Is there a table?"),
        asks(3, 1, "Is there a table?"),
        asks(3, 3, "Are the apples ripe?", support="guessed"),
        asks(2, 3, "What is shown?", "green apples", ["blue apples", "pink apples"]),
        asks(1, 1, "How many are there?", "13", ["2", "4"]),
        asks(2, 2, "What colour is it?", "red", ["Red", " "]),
        asks(2, 2, "What colour is it?", "", ["blue"]),
        asks(3, 3, " "),
        asks(3, 3, "is there  an apple?"),
    ],
)
def test_a_question_that_the_prompt_does_not_bear_out_is_dropped(unsupported, data):
    score = grade(data(), judge=Scripted([QUESTIONS[0], unsupported]))
    assert [rubric.description for rubric in rubrics_of(score)] == ["Is there an apple?"]


@pytest.mark.parametrize(
    ("prompt", "span", "right", "source"),
    [
        ("赤い猫が二匹", (1, 2), "赤", "赤い"),
        ("Des pommes vertes", (3, 3), "vert", "vertes"),
        ("A ❤ sign", (2, 2), "❤", "❤"),
    ],
)
def test_other_languages_and_symbols_are_cited_too(prompt, span, right, source, data):
    score = grade(data(prompt=prompt), judge=Scripted([asks(*span, "?", right, ["青", "bleu"])]))
    assert rubrics_of(score)[0].source == source


def test_no_usable_question_is_no_score_and_is_not_cached(data):
    options = {"judge_name": "scripted"}
    score = grade(data(), judge=Scripted([asks(9, 9, "Is there a table?")]), **options)
    assert (score.score, score.error_kind) == (None, "malformed")
    assert len(grade(data(), judge=Scripted(), **options).rubric_verdicts) == 4


def test_guidelines_can_be_cited(data):
    judge = Scripted([asks(7, 7, "Is there a watermark?", "no"), asks(5, 6, "Is there a table?")])
    score = grade(data(), judge=judge, guidelines="No watermark")
    assert [rubric.source for rubric in rubrics_of(score)] == ["watermark"]


def test_only_video_is_asked_about_time(data):
    judge = Scripted()
    grade(data(), judge=judge)
    grade(data("moving.gif"), "gecko_text2video", judge=judge)
    assert ['"camera"' in json.dumps(schema) for _, schema, _ in judge.writes] == [False, True]


def test_supplied_questions_replace_the_first_call(data):
    rubrics = [
        "The picture shows fruit.",
        {"criterion": "Is there a banana?", "expected": "No"},
        {"criterion": "Which fruit is it?", "choices": ["Pear", "Apple"], "expected": "apple"},
    ]
    judge = Scripted(verdicts=["yes", "yes", "A"])
    score = grade(data(rubrics=rubrics), judge=judge)
    assert [verdict.verdict for verdict in score.rubric_verdicts] == [True, False, True]
    assert not judge.writes
    assert "(A) Apple (B) Pear (C) none of these" in judge.looks[0][0]


@pytest.mark.parametrize("fields", [{"expected": "red"}, {"choices": ["a", "b"]}, {"choices": ["a"], "expected": "c"}])
def test_a_supplied_question_with_no_right_answer_is_refused_before_any_call(fields, data):
    judge = Scripted()
    with pytest.raises(InputError, match=r"data\.jsonl.*1: The question 'Which\?'"):
        grade(data(rubrics=[{"criterion": "Which?"} | fields]), judge=judge)
    assert not judge.looks


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".xlsx"])
def test_written_questions_survive_a_rubric_file(suffix, data, tmp_path):
    path, file = data(id="apples"), tmp_path / f"questions{suffix}"
    written = tuple(rubrics_of(grade(path, judge=Scripted())))
    write_rubrics(file, [RubricEntry("apples", None, None, None, written)])
    judge = Scripted(verdicts=["yes", "B", "B", "no"])
    assert (grade(path, judge=judge, rubrics=file).score, judge.writes) == (1, [])


@pytest.mark.parametrize(
    ("metric", "response", "message"),
    [
        ("gecko_text2image", "Here are your apples.", "no image or video file"),
        ("gecko_text2image", "clip.mp4", "video/mp4, and should be an image"),
        ("gecko_text2video", "still.png", "image/png, and should be a video"),
    ],
)
def test_the_wrong_medium_is_refused_before_any_call(metric, response, message, data):
    judge = Scripted()
    with pytest.raises(InputError, match=re.escape(message)):
        grade(data(response), metric, judge=judge)
    assert not judge.writes


def test_a_corrupt_image_is_an_error_and_no_score(data, simulator):
    score = grade(data("cut.png"), **simulator().options)
    assert (score.score, score.error_kind) == (None, "bad_input")
    assert "cut.png is corrupt" in score.error
