"""More inputs for sizes.py: a user's app and code, labels, standards and kept runs."""

import os
import sys
from pathlib import Path

from benchmarks.speed.inputs import GIVEN, JUDGE, criteria, data, rows, run, text
from benchmarks.speed.timing import RUBRICATE, timed

# Opens the newest run, labels 50 rows as the page would, and asks for each list that the page shows.
_BROWSE = """
import json, rubricate, urllib.request
from rubricate.viewer.runs import Runs
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
def ask(path, body=None):
    request = urllib.request.Request(viewer.address + path, body, {"Content-Type": "application/json"})
    return json.load(opener.open(request))
with rubricate.view() as viewer:
    run = Runs(()).find(ask("history")[0]["id"])
    shown = f"?run={run.id}&version={run.version}"
    for number in range(50):
        row = ask(f"labels{shown}&id=q{number}")[1]
        change = {name: row[name] for name in ("metric", "candidate", "criterion")}
        ask(f"labels{shown}", json.dumps(change | {"id": f"q{number}", "label": "fail"}).encode())
        ask(f"agreement{shown}")
    for path in (f"queue{shown}", f"progress{shown}", "case?id=q1"):
        ask(path)
"""

# Never ends a conversation, as the simulator would at once.
_CONVERSE = """
import json, sys, rubricate
async def user(messages, schema):
    return json.dumps({"progress": "None yet.", "message": "And then? " * 20, "done": False, "gave_up": False})
async def app(messages):
    return "Then this. " * 50
rows = [{"starting_prompt": f"Help {n}.", "conversation_plan": "Ask on.", "reference": "No."} for n in range(10)]
result = rubricate.evaluate(rows, "exact_match", target=app, judge=user, max_turns=int(sys.argv[1]))
assert all(len(score.case.conversation.turns) == int(sys.argv[1]) for score in result.scores)
"""


def done(command):
    timed(command, JUDGE, home=Path.cwd())
    return command


def questions(count):
    return data({"id": row["id"], "prompt": row["prompt"], "reference": "Yes."} for row in rows(count))


def function_target(count, *options):
    Path("app.py").write_text("def answer(prompt):\n    return prompt * 4\n")
    return run(questions(count), "--target", "app.py:answer", *options, metrics=["exact_match"])


def http_target(count):
    """The simulator stands in for the app."""
    Path("rubricate.toml").write_text(
        f'[targets.app]\nurl = "{JUDGE["OPENAI_BASE_URL"]}/chat/completions"\n'
        'body = { model = "sim", messages = "{messages}" }\nresponse = "choices.0.message.content"\n'
    )
    return run(questions(count), "--target", "app", metrics=["exact_match"])


def tries(count):
    return function_target(100, "--tries", count)


def resume(count):
    return [*done(function_target(count)), "--resume"]


def turns(count):
    return [sys.executable, "-c", _CONVERSE, count]


def scenarios(count):
    Path("system.txt").write_text(text(20_000), encoding="utf-8")
    return [*RUBRICATE, "scenarios", "--system", "system.txt", "--count", count]


def custom_metric(modules):
    """Each module has ten functions and a class, and the metric reaches them all through a chain of methods."""
    for number in range(modules):
        children = [child for child in (2 * number + 1, 2 * number + 2) if child < modules]
        lines = [f"import m{child}" for child in children]
        reached = "".join(f" + m{child}.Part().step{child}(text)" for child in children)
        lines += [f"def f{n}(text):\n    return sum(len(word) > {n} for word in text.split())" for n in range(10)]
        lines.append(
            f"class Part:\n    def step{number}(self, text):\n        return self.inner{number}(text){reached}"
        )
        lines.append(
            f"    def inner{number}(self, text):\n        return {' + '.join(f'f{n}(text)' for n in range(10))}"
        )
        Path(f"m{number}.py").write_text("\n".join(lines))
    Path("mine.py").write_text('import m0\ndef long(row):\n    return m0.Part().step0(str(row["response"])) > 9\n')
    return run(data(rows(1)), metrics=["mine.py:long"])


def labelled(count, answers=5):
    """A project with one run, in which each prompt has several answers, and every answer has a label."""
    from rubricate.data.labels import Label, append_labels
    from rubricate.data.results_file import read_results

    Path("rubricate.toml").touch()
    prompts = [f"{number}. {text(200)}" for number in range(count // answers)]
    lines = (row | {"prompt": prompts[number // answers]} for number, row in enumerate(rows(count)))
    command = done(run(data(lines), *GIVEN, criteria()))
    scores = enumerate(read_results("results.jsonl"))
    append_labels(Label.of(one, "pass" if n % 3 else "fail", note=text(90), blind=n % 2 == 0) for n, one in scores)
    return command


def learn(count, answers=5):
    labelled(count, answers)
    return [*RUBRICATE, "learn", "results.jsonl"]


def learn_one_prompt(count):
    return learn(count, count // 2)


def standard(count):
    """A run under a standard that has a precedent for every answer."""
    from rubricate.analysis.labelled_run import LabelledRun
    from rubricate.data.standard_file import MetricStandard, Standard, write_standard
    from rubricate.learning.examples import examples_of, precedents_of

    command = labelled(count)
    (found,) = LabelledRun("results.jsonl", "labels.jsonl").labelled.values()
    entry = MetricStandard(guide=text(2000), precedents=precedents_of(examples_of(found.rows.values())))
    write_standard(Path("standard.yaml"), Standard({GIVEN[1]: entry}))
    return [*command, "--standard", "standard.yaml"]


def against(count):
    done([*labelled(count)[:-1], "other.jsonl", "--judge", "openai:other"])
    return [*RUBRICATE, "calibrate", "other.jsonl", "--against", "results.jsonl"]


def viewer(count):
    labelled(count)
    return [sys.executable, "-c", _BROWSE]


def history(count):
    """Links to one run of 200 labelled rows."""
    labelled(200)
    (first,) = Path(".rubricate/runs").glob("*.jsonl")
    for number in range(count - 1):
        for suffix in (".jsonl", ".summary.json"):
            name = f"{2000 + number // 1000}0101-000000-{number % 1000:03}{suffix}"
            os.link(first.with_suffix(suffix), first.with_name(name))
    return [*RUBRICATE, "runs"]


def viewer_history(count):
    history(count)
    return [sys.executable, "-c", _BROWSE]


def learn_history(count):
    history(count)
    return [*RUBRICATE, "learn"]
