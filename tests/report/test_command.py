"""Writing the report: what it decides, which pictures it takes, and what it refuses."""

import gzip
import json
import re
from base64 import b64decode

import pytest
from PIL import Image
from report import runs

from rubricate import UsageError
from rubricate.report.html import notebook, pictures


def block(path, name):
    return gzip.decompress(b64decode(re.search(f'id="{name}">([^<]*)<', path.read_text(encoding="utf-8"))[1]))


def overview(path):
    return json.loads(block(path, "overview"))


def lines(candidate, metric, scores, **more):
    return [
        {"id": n, "candidate": candidate, "metric": metric, "score": s, "error": "lost" if s is None else None} | more
        for n, s in enumerate(scores)
    ]


def pair(old, new, metric="grounding_v2", **more):
    return lines("old", metric, old, **more) + lines("new", metric, new, **more)


@pytest.fixture
def html(tmp_path):
    return tmp_path / "report.html"


HALF, ONES, ZEROS = [0, 1] * 20, [1] * 40, [0] * 40
ABSTAINED = pair([None] * 40, [None] * 40, "safety_v3", status="abstained")
MUST_PASS = [
    {"evaluated_rubric": {"content": {"property": {"description": "Kind."}}, "must_pass": True}, "verdict": True}
]


@pytest.mark.parametrize(
    ("results", "gate", "calls", "status"),
    [
        (lines("new", "grounding_v2", HALF), None, [], 0),
        (lines("new", "grounding_v2", HALF), "grounding>=0.4", ["ship"], 0),
        (lines("new", "grounding_v2", HALF), "grounding>=0.9", ["dont_ship"], 1),
        (lines("new", "grounding_v2", [1, None]), "grounding>=0.9", ["cannot_tell"], 4),
        (pair(HALF, ONES), None, ["ship"], 0),
        (pair(HALF, ZEROS), None, ["dont_ship"], 0),
        (pair(HALF, HALF), None, ["cannot_tell"], 0),
        (pair(HALF, HALF), "grounding>=baseline-0.02", ["ship"], 0),
        (pair(HALF, HALF, rubric_verdicts=MUST_PASS), None, ["cannot_tell"], 0),
        (pair(HALF, ONES, "safety_v3"), None, ["dont_ship"], 0),
        (pair(HALF, ZEROS, "safety_v3"), None, ["ship"], 0),
        (pair(HALF, ONES) + pair(ZEROS, ZEROS, "safety_v3"), None, ["ship"], 0),
        (pair(HALF, ONES) + pair(ZEROS, HALF, "safety_v3"), "grounding>=baseline", ["dont_ship"], 1),
        (pair(HALF, ONES) + ABSTAINED, None, ["cannot_tell"], 0),
        (pair(HALF, [*ONES[1:], None]), None, ["ship"], 0),
        (pair(HALF, [*ONES[15:], *[None] * 15]), None, ["cannot_tell"], 0),
        (pair(ONES, HALF), "grounding>=baseline-0.9", ["ship"], 0),
        (pair(HALF, ONES) + lines("other", "grounding_v2", ZEROS), None, ["ship", "dont_ship"], 0),
    ],
)
def test_the_decision(results, gate, calls, status, cli, jsonl, html):
    done = cli("report", jsonl(results), "--html", html, *(["--gate", gate] if gate else []))
    assert done.exit_code == status
    assert [one["decision"] for one in overview(html)["decisions"]] == calls


def test_a_stopped_run_does_not_ship(cli, jsonl, html):
    cli("report", jsonl(pair(HALF, ONES), "results.partial.jsonl"), "--html", html)
    assert overview(html)["decisions"][0]["decision"] == "cannot_tell"
    assert "did not finish" in overview(html)["decisions"][0]["reasons"][0]


def test_runs_with_different_judges_are_not_compared(cli, jsonl, html):
    old = jsonl(lines("bot", "grounding_v2", HALF, fingerprint={"judge": "a"}), "old.jsonl")
    new = jsonl(lines("bot", "grounding_v2", ONES, fingerprint={"judge": "b"}), "new.jsonl")
    assert "judge was a" in cli("report", new, "--baseline", old, "--html", html).stderr
    assert [(one["candidate"], one["decision"]) for one in overview(html)["decisions"]] == [("bot", "cannot_tell")]
    assert not any(series["changes"] for series in json.loads(block(html, "index"))["series"])


def test_run_writes_the_same_report_as_its_saved_results(cli, simulator, html, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", simulator().url)
    run = ["run", runs.SUPPORT / "proposed.csv", "--rubrics", runs.SUPPORT / "rubrics.jsonl", "--judge", "openai:sim"]
    assert cli(*run, "--html", html, "--dry-run").exit_code == 0
    assert not html.exists()
    assert cli(*run, "--html", html).exit_code == 0
    cli(*run, "--out", out := tmp_path / "out.jsonl")
    cli("report", out, "--html", again := tmp_path / "again.html")
    for name in ("index", "chunk-0"):
        assert block(html, name) == block(again, name)
    assert cli(*run, "--html", html, "--baseline", out, "--gate", "not worse").exit_code == 0
    assert [mean["candidate"] for mean in overview(html)["means"]] == ["proposed (baseline)", "proposed"]


@pytest.mark.parametrize(
    ("results", "options", "words"),
    [
        ([], [], "holds no results"),
        ([{"id": 1}], [], "line 1"),
        (lines("a", "m", [1]) * 2, [], "duplicate"),
        (lines("a", "m", [7]), [], "outside the metric's scale"),
        (lines("a", "grounding_v2", [1]), ["--gate", "groundng>=0.5"], "Did you mean"),
        (pair(ONES, ONES), ["--slice", "topic"], "no row has that column"),
    ],
)
def test_bad_input_writes_nothing(results, options, words, cli, jsonl, html):
    html.write_text("earlier")
    done = cli("report", jsonl(results), "--html", html, *options)
    assert (done.exit_code, html.read_text()) == (2, "earlier")
    assert words in done.stderr
    assert sorted(path.name for path in html.parent.iterdir()) == ["data.jsonl", "report.html"]


def test_the_results_are_not_overwritten(cli, jsonl):
    results = jsonl(pair(ONES, ONES))
    assert "would be overwritten" in cli("report", results, "--html", results).stderr


@pytest.fixture
def shown(cli, jsonl, html, tmp_path, monkeypatch):
    """What the report holds for each attachment of a results file that lies in the folder "sent"."""
    for folder in ("sent", "working", "private"):
        (tmp_path / folder).mkdir()
        Image.new("RGB", (8, 8)).save(tmp_path / folder / "a.png")
    monkeypatch.chdir(tmp_path / "working")

    def attach(*media, options=()):
        turn = {"media": [{"mime_type": "image/png"} | one for one in media]}
        results = jsonl(lines("a", "m", [1], case={"conversation": {"turns": [turn]}}), "sent/results.jsonl")
        assert cli("report", results, "--html", html, *options).exit_code == 0
        found = json.loads(block(html, "chunk-0").splitlines()[0])["case"]["turns"][0]["media"]
        assert html.read_text(encoding="utf-8").count('id="picture-') == sum("stills" in one for one in found)
        return [one.get("why", "shown") for one in found]

    return attach


def test_pictures_come_only_from_allowed_folders(shown, tmp_path):
    sent, working, private = ({"path": str(tmp_path / name / "a.png")} for name in ("sent", "working", "private"))
    (tmp_path / "sent/link.png").symlink_to(private["path"])
    assert shown(sent, working) == ["shown"] * 2
    assert all("--allow-media" in why for why in shown(private, {"path": "link.png"}, {"path": "../private/a.png"}))
    assert shown(private, options=["--allow-media", tmp_path / "private"]) == ["shown"]


def test_only_what_decodes_is_embedded(shown, tmp_path):
    (tmp_path / "sent/notes.png").write_text("private notes")
    (tmp_path / "sent/drawing.svg").write_text("<svg/>")
    notes, drawing, missing, remote = shown(
        {"path": "notes.png"},
        {"path": "drawing.svg", "mime_type": "image/svg+xml"},
        {"path": "gone.png"},
        {"uri": "https://example.invalid/a.png?signature=secret"},
    )
    assert "is not a PNG" in notes
    assert "is not a PNG" in drawing
    assert "no image or video file" in missing
    assert remote == "It is only an address, which is never fetched."


def test_pictures_past_the_limit_say_so(shown, tmp_path, monkeypatch):
    monkeypatch.setattr(pictures, "MAX_PICTURE_BYTES", 1)
    first, second = shown({"path": "a.png"}, {"path": str(tmp_path / "working/a.png")})
    assert (first, "limit" in second) == ("shown", True)


def test_show_prints_the_summary_outside_a_notebook_and_past_its_limit(capsys, monkeypatch):
    result = runs.support()
    result.show()
    assert "BETTER" in capsys.readouterr().out
    monkeypatch.setattr(notebook, "in_notebook", lambda: True)
    monkeypatch.setattr(notebook, "MAX_NOTEBOOK_BYTES", 1)
    result.show()
    assert re.search("save_html.*BETTER", capsys.readouterr().out, re.DOTALL)


def test_each_candidate_has_its_own_saved_baseline(html, tmp_path):
    runs.support().save(baseline := tmp_path / "baseline.jsonl")
    result = runs.support(baseline=baseline)
    result.save_html(html)
    assert any(series["changes"] for series in json.loads(block(html, "index"))["series"])
    assert [one["candidate"] for one in overview(html)["decisions"]] == ["current", "proposed"]
    assert [one["baseline"] for one in overview(html)["comparisons"]] == ["current (baseline)", "proposed (baseline)"]


def test_a_dry_run_has_no_report(html):
    with pytest.raises(UsageError, match="dry run"):
        runs.support(dry_run=True).save_html(html)
