"""A project's labels file."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from msgspec.structs import replace
from PIL import Image

import rubricate
from rubricate.analysis.worth_labelling import worth_labelling
from rubricate.data.labels import Label, append_labels, is_labels_file, read_labels
from tests.scripted import ScriptedJudge


def graded(responses, judge=None, **options):
    rows = [{"id": f"q{n}", "prompt": f"Question {n}?", "response": text} for n, text in enumerate(responses)]
    judge = judge or ScriptedJudge()
    return rubricate.evaluate(rows, "general_quality", judge=judge, rubrics=["Is kind."], **options).scores


@pytest.fixture
def path(tmp_path):
    return tmp_path / "labels.jsonl"


def test_the_latest_line_wins_in_any_order_and_an_undo_is_a_line(path):
    one, two = graded(["Yes.", "No."])
    append_labels([Label.of(one, "pass", blind=True), Label.of(two, "pass")], path)
    append_labels([Label.of(one, "fail", note="Curt."), Label.of(one, "fail", criterion="Is kind.")], path)
    append_labels([Label.of(two, None)], path)
    lines = path.read_text().splitlines(keepends=True)
    assert len(lines) == 5
    path.write_text("".join(["<<<<<<< ours\n", *lines[:1:-1], "=======\n", *lines[:2], ">>>>>>> theirs\n"]))
    labels = read_labels(path)
    found = [(label.label, label.criterion, label.note, label.blind) for label in labels.of(one)]
    assert found == [("fail", None, "Curt.", True), ("fail", "Is kind.", None, False)]
    assert labels.of(two) == []


def test_a_new_line_wins_over_one_from_a_clock_that_is_ahead(path):
    (score,) = graded(["Yes."])
    label = Label.of(score, "pass")
    append_labels([replace(label, time=label.time + timedelta(days=1))], path)
    append_labels([Label.of(score, 0.5)], path)
    assert [one.label for one in read_labels(path)] == [0.5]


def test_a_label_belongs_to_the_response(path):
    append_labels([Label.of(score, "pass") for score in graded(["Yes.", "No."])], path)
    assert [len(read_labels(path).of(score)) for score in graded(["Yes.", "Never."])] == [1, 0]


async def looks(prompt, schema, media):
    return await ScriptedJudge()(prompt, schema)


def graded_picture(file, colour, **given):
    file.parent.mkdir(exist_ok=True)
    Image.new("RGB", (8, 8), colour).save(file)
    picture = {"file_data": {"mime_type": "image/png", "file_uri": str(file)}}
    rows = [{"id": "q0", "prompt": "Draw a flag.", "response": {"role": "model", "parts": [picture]}}]
    options = {"judge": looks, "rubrics": ["Is red."], "allow_media": [file.parent]} | given
    return rubricate.evaluate(rows, "general_quality", **options).scores[0]


def test_a_label_belongs_to_the_picture_and_not_to_its_file_name(path, tmp_path):
    red = graded_picture(tmp_path / "a/flag.png", "red")
    redrawn = graded_picture(tmp_path / "a/flag.png", "blue")
    moved = graded_picture(tmp_path / "b/renamed.png", "red")
    append_labels([Label.of(red, "pass")], path)
    assert [len(read_labels(path).of(score)) for score in (red, redrawn, moved)] == [1, 0, 1]


def test_a_baseline_is_not_graded_again_on_a_picture_that_has_replaced_its_own(tmp_path):
    file, saved = tmp_path / "flag.png", tmp_path / "saved.jsonl"
    graded_picture(file, "red", out=saved)
    for colour, compared in (("red", True), ("blue", False)):
        (decision,) = graded_picture(file, colour, baseline=saved, rubrics=["Is square."]).run.decisions
        assert any("rubrics differ" in reason for reason in decision["reasons"]) != compared


def test_a_picture_that_has_replaced_the_graded_one_is_not_shown_or_learned_from(tmp_path, cli):
    file, saved, page = tmp_path / "flag.png", tmp_path / "saved.jsonl", tmp_path / "report.html"
    graded_picture(file, "red", out=saved)
    for colour, changed in (("red", False), ("blue", True)):
        graded_picture(file, colour)
        cli("report", saved, "--html", page)
        assert ("picture-1" in page.read_text()) != changed
        cli("calibrate", saved, "--export", tmp_path / f"{colour}.csv")
        assert (tmp_path / f"{colour}.csv").exists() != changed
        labels = [{"id": "q0", "label": "pass"}]
        learning = rubricate.learn(saved, labels, judge=ScriptedJudge(), out=tmp_path / "standard.yaml")
        assert learning.standards[0].labelled == (not changed)
        assert any("file that has changed" in note for note in learning.notes) == changed


def test_a_label_that_knows_only_the_file_name_stands_until_it_is_replaced_or_undone(path, tmp_path):
    score = graded_picture(tmp_path / "flag.png", "red")
    by_name = replace(Label.of(score, "pass"), response_key="key:388098bb3071190f")
    for line, standing in ((by_name, ["pass"]), (Label.of(score, "fail"), ["fail"]), (Label.of(score, None), [])):
        append_labels([line], path)
        assert [one.label for one in read_labels(path).of(score)] == standing


def test_no_label_is_lost_to_a_crash_at_any_byte(path):
    one, two = graded(["Yes.", "No."])
    append_labels([Label.of(one, 0.25, note='"Très" }\n bien', blind=True)], path)
    line = path.read_bytes()
    for cut in range(1, len(line) - 1):
        path.write_bytes(line[:cut])
        append_labels([Label.of(two, "fail")], path)
        labels = read_labels(path)
        assert ([label.id for label in labels], is_labels_file(path)) == (["q1"], True)
        assert "line 1 is cut short" in labels.notes[0]


def test_no_label_is_lost_to_other_writers(path):
    scores = graded([f"Answer {n}." for n in range(24)])
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda score: append_labels([Label.of(score, "pass", note="x" * 9000)], path), scores))
    assert len(read_labels(path)) == 24


@pytest.mark.parametrize(
    ("line", "cause"),
    [('{"id": "q0", "label": 1}', "not a label"), ('{"format": 2, "time": "", "response_key": ""}', "later release")],
)
def test_another_file_is_never_added_to(path, line, cause):
    path.write_text(line)
    with pytest.raises(rubricate.InputError, match=f"line 1.*{cause}"):
        append_labels([Label.of(graded(["Yes."])[0], "pass")], path)
    assert path.read_text() == line


@pytest.mark.parametrize(
    ("label", "part"), [(2, {}), ("maybe", {}), (1, {"criterion": "Is kind."}), ("pass", {"sentence": "Is kind."})]
)
def test_a_label_must_fit_its_score(label, part):
    with pytest.raises(rubricate.UsageError):
        Label.of(graded(["Yes."])[0], label, **part)


def test_close_calls_are_labelled_first_and_failures_alternate_with_passes(path):
    def reply(prompt, answer):
        answer["c1"] |= {"verdict": "no" if "Bad" in prompt else "yes"}
        answer["c1"] |= {"confidence": "close" if "Odd" in prompt else "clear"}
        return answer

    scores = graded(["Good.", "Good.", "Odd.", "Bad.", "Bad."], ScriptedJudge(reply=reply))
    append_labels([Label.of(scores[3], "fail")], path)
    ranked = [row.id for row in worth_labelling(scores, read_labels(path).of)]
    assert (ranked[:2], sorted(ranked[2:])) == (["q4", "q2"], ["q0", "q1"])
