"""The same random candidates get one answer from every door, and every report names it."""

import json
import random
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from xml.etree import ElementTree

import msgspec
import pytest
from report.test_command import overview

import rubricate

HEADLINES = {"Ship": "ship", "Don't ship": "dont_ship", "Can't tell": "cannot_tell"}
GATES = [
    "not worse",
    "exact_match not worse",
    "exact_match>=0.5",
    "exact_match>=baseline-0.3",
    "exact_match.regressions<=2",
    "kind>=0.3",
    "kind not worse",
]
REFUSAL = re.compile(r"have .* in common")


def candidates(rng):
    """Two tables. Prompts repeat, with other references or the same one, and each table may lack rows or add some."""
    count, has_ids = rng.randint(8, 30), rng.random() < 0.5
    prompts, references = rng.choice([(100, 100), (100, 100), (count // 2, 100), (count // 2, 2)])
    apart, failures = rng.random() < 0.1, rng.choice([0, 0, 0.05])
    tables = []
    for side in range(2):
        skill, kept = rng.choice([0.05, 0.5, 0.95, 1 - side]), rng.choice([1, 1, 1, 0.9])
        first = side * apart * (count - 2)
        rows = []
        for n in range(first, first + count + rng.choice([0, 0, 3])):
            reference = f"good {n % references}"
            response = "unratable" if rng.random() < failures else reference if rng.random() < skill else "bad"
            row = {"prompt": f"Question {n % prompts}", "response": response, "reference": reference}
            rows += [row | {"id": f"q{n}"} if has_ids else row] * (rng.random() < kept)
        if rng.random() < 0.5:
            rng.shuffle(rows)
        tables.append(rows if has_ids else rows + rng.choices(rows, k=rng.choice([0, 2])))
    return tables


class RatingHandler(BaseHTTPRequestHandler):
    """A judge whose answer hangs on the response alone, so that it fails on the same rows in every run."""

    def do_POST(self):
        request = self.rfile.read(int(self.headers["Content-Length"])).decode()
        message = {"content": json.dumps({"explanation": "Seen.", "score": int("good " in request)})}
        if "unratable" in request:
            message = {"content": None, "refusal": "No."}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def judge_url():
    class Server(HTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", 0), RatingHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


def figures(summary):
    """All but names, ids and wording, which tell how the run was made."""
    unnamed = {"baseline", "regressions"}
    return {
        "decisions": [(one["candidate"], one["decision"]) for one in summary["decisions"]],
        "gates": [(one["gate"], one["outcome"]) for one in summary["gates"]],
        "comparisons": [
            {key: round(value, 9) if isinstance(value, float) else value for key, value in one.items()}
            | dict.fromkeys(unnamed)
            for one in summary["comparisons"]
        ],
    }


def in_python(result, comparisons):
    parts = {"decisions": result.decisions, "gates": result.gates, "comparisons": list(comparisons)}
    return figures(json.loads(msgspec.json.encode(parts)))


def reported(folder, kinds):
    """The decision that each report names."""
    read = {
        "markdown": lambda path: HEADLINES[re.search(r"^### (.*): new$", path.read_text("utf-8"), re.MULTILINE)[1]],
        "junit": lambda path: HEADLINES[ElementTree.parse(path).findtext(".//system-out").partition(":")[0]],
        "html": lambda path: overview(path)["decisions"][0]["decision"],
    }
    return {read[kind](folder / kind) for kind in kinds}


@pytest.mark.parametrize("seed", range(36))
def test_every_door_gives_one_answer(seed, cli, jsonl, tmp_path, judge_url):
    rng = random.Random(seed)
    old_rows, new_rows = candidates(rng)
    old, new = jsonl(old_rows, "old.jsonl"), jsonl(new_rows, "new.jsonl")
    (tmp_path / "kind.yaml").write_text("prompt_template: 'Rate <{response}>'\nscale: [0, 1]")
    metrics = ["exact_match", str(tmp_path / "kind.yaml"), "rouge_1"][: rng.choice([2, 3])]
    gates = rng.sample(GATES, rng.choice([0, 0, 1, 2]))
    gating = [f"--gate={gate}" for gate in gates]
    grading = [*(f"--metric={metric}" for metric in metrics), "--judge=openai:rater", f"--base-url={judge_url}"]
    options = {"gates": gates, "judge": "openai:rater", "base_url": judge_url}
    saved_old, saved_new, saved_both = (tmp_path / f"{name}.results.jsonl" for name in ("old", "new", "both"))
    cli("run", old, *grading, "--out", saved_old)
    cli("run", new, *grading, "--out", saved_new)

    every = ("markdown", "junit", "html")
    commands = [
        (["run", old, new, *grading, "--out", saved_both, "--json"], every),
        (["run", new, "--baseline", saved_old, *grading, "--json"], every),
        (["compare", saved_old, saved_new, "--json"], every[:2]),
        (["report", saved_new, "--baseline", saved_old], every[2:]),
    ]
    first = cli(*commands[0][0], *gating)
    if first.exit_code == 2:
        refusal = REFUSAL.search(first.stderr)[0]
        for command, kinds in commands:
            done = cli(*command, *gating, *(f"--{kind}={tmp_path / kind}" for kind in kinds))
            assert (done.exit_code, refusal in done.stderr) == (2, True), command
        with pytest.raises(rubricate.InputError, match=refusal):
            rubricate.evaluate({"old": old_rows, "new": new_rows}, metrics, **options)
        with pytest.raises(rubricate.InputError, match=refusal):
            rubricate.compare(saved_old, saved_new, gates=gates)
        return

    expected = figures(json.loads(first.stdout))
    [(_, decision)] = expected["decisions"]
    assert len(expected["comparisons"]) == len(metrics)
    commands += [(["compare", saved_both, "--json"], every[:2]), (["report", saved_both], every[2:])]
    for command, kinds in commands:
        done = cli(*command, *gating, *(f"--{kind}={tmp_path / kind}" for kind in kinds))
        assert reported(tmp_path, kinds) == {decision}, command
        assert not gates or done.exit_code == first.exit_code, command
        if "--json" in command:
            assert figures(json.loads(done.stdout)) == expected, command
        else:
            page = overview(tmp_path / "html")
            assert [(one["gate"], one["outcome"]) for one in page["gates"]] == expected["gates"]
            for shown, one in zip(page["comparisons"], expected["comparisons"], strict=True):
                assert shown["plot"] == pytest.approx([one["difference"], one["ci_low"], one["ci_high"]], abs=1e-8)

    before = rubricate.evaluate({"old": old_rows}, metrics, **options | {"gates": None})
    together = rubricate.evaluate({"old": old_rows, "new": new_rows}, metrics, **options)
    against = rubricate.evaluate({"new": new_rows}, metrics, baseline=before, **options)
    for result in (together, against):
        assert in_python(result, result.comparisons) == expected
        assert result.exit_status == first.exit_code
    for compared in (rubricate.compare(saved_old, saved_new, gates=gates), rubricate.compare(before, against)):
        assert in_python(compared, compared) == expected
    if gates:
        assert first.exit_code in {"ship": [0], "dont_ship": [1], "cannot_tell": [3, 4]}[decision]


def test_every_door_refuses_a_repeated_id(cli, jsonl, tmp_path):
    rows = [{"id": n, "prompt": f"Question {n}", "response": "A", "reference": "A"} for n in (1, 2, 1)]
    old, new, saved = jsonl(rows[:2], "old.jsonl"), jsonl(rows, "new.jsonl"), tmp_path / "saved.jsonl"
    cli("run", old, "-m", "exact_match", "--out", saved)
    repeated = tmp_path / "repeated.jsonl"
    repeated.write_text(saved.read_text() * 2)
    for command in (
        ["run", old, new, "-m", "exact_match"],
        ["run", new, "--baseline", saved, "-m", "exact_match"],
        ["run", old, "--baseline", repeated, "-m", "exact_match"],
        ["compare", saved, repeated],
        ["report", repeated, "--baseline", saved, "--html", tmp_path / "html"],
    ):
        done = cli(*command)
        assert (done.exit_code, "duplicate" in done.stderr) == (2, True), command
    with pytest.raises(rubricate.InputError, match="duplicate"):
        rubricate.evaluate([rows[:2], rows], "exact_match")
