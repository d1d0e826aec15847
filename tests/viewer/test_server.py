import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from scripted import ScriptedJudge
from viewer.shop import METRIC, change, labels, opened, rows, run, run_with_criteria, send

import rubricate
from rubricate.data.labelled_response import response_key
from rubricate.viewer.runs import Runs


def test_the_command_prints_its_address_first_and_a_killed_viewer_keeps_its_labels(spawn):
    run_id, process = run(), spawn("view")
    viewer = SimpleNamespace(address=process.stdout.readline().strip())
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/[\w-]{32}/", viewer.address)
    assert send(viewer, "labels", "POST", change(note="It is."), **opened(viewer, run_id)).status == 200
    process.kill()
    assert urlsplit(viewer.address).path not in process.communicate()[1]
    saved = labels()["q0", None]
    assert (saved.label, saved.note, saved.run, saved.blind) == ("pass", "It is.", run_id, False)


def test_it_refuses_to_start_without_runs_on_a_bad_file_or_on_a_busy_port(cli, serve, project):
    busy = cli("view", "--port", urlsplit(serve().address).port)
    (project / "bad.jsonl").write_text("{}\n")
    bad = cli("view", "bad.jsonl")
    (project / "rubricate.toml").unlink()
    for result, words in ((busy, "--port 0"), (bad, "bad.jsonl, line 1"), (cli("view"), "Name a results file")):
        assert (result.exit_code, result.stdout) == (2, "")
        assert words in result.stderr


def test_nothing_is_read_or_written_without_the_secret(serve):
    run_id, viewer = run(), serve()
    page, others = opened(viewer, run_id), urlsplit(serve().address).path
    for root in ("/", others, urlsplit(viewer.address).path[:-2] + "/"):
        for name in ("", "history", "case", "labels", "queue"):
            assert send(viewer, root + name, id="q0", **page).status == 403
        assert send(viewer, root + "labels", "POST", change(), **page).status == 403
    assert not labels()


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "127.0.0.1.rebound.example"},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"},
    ],
)
def test_another_page_is_refused_even_with_the_secret(serve, headers):
    run_id, viewer = run(), serve()
    assert send(viewer, "history", headers=headers).status == 403
    assert send(viewer, "labels", "POST", change(), headers, **opened(viewer, run_id)).status == 403
    assert not labels()


def test_a_link_and_a_tunnel_work_and_every_answer_forbids_frames_and_referrers(serve):
    viewer = serve()
    link = send(viewer, headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"})
    tunnel = send(viewer, "history", headers={"Host": "localhost:9", "Origin": "http://localhost:9"})
    assert (link.status, tunnel.status) == (200, 200)
    for response in (link, tunnel, send(viewer, "/"), send(viewer, "labels", "OPTIONS")):
        headers = dict(response.getheaders())
        assert (headers["X-Frame-Options"], headers["Referrer-Policy"]) == ("DENY", "no-referrer")
        assert not [name for name in headers if name.startswith(("Access-Control", "Set-Cookie"))]


def test_no_file_outside_the_runs_is_served(serve, project):
    run_id = run()
    shutil.copy(f".rubricate/runs/{run_id}.jsonl", "other.jsonl")
    shutil.copy("other.jsonl", "named.jsonl")
    for viewer, own in ((serve(), run_id), (serve("named.jsonl"), "named.jsonl")):
        for name in ("other.jsonl", "../../other", str(project / "other"), str(project / "other.jsonl")):
            assert send(viewer, run=name).status == send(viewer, run=own, baseline=name).status == 409
        assert [send(viewer, path).status for path in ("rubricate.toml", "../rubricate.toml")] == [404, 404]


def test_what_is_not_a_label_of_these_results_is_refused(serve):
    run_id, viewer = run(), serve()
    page = opened(viewer, run_id)
    bodies = [b"{", b"\xff", change(label="maybe"), change(label=7), change("q99"), change(sentence="Never said.")]
    for body in bodies:
        response = send(viewer, "labels", "POST", body, **page)
        assert response.status in (400, 409)
        assert response.json["error"]
    assert send(viewer, "labels", "POST", b"", {"Content-Type": "text/plain"}, **page).status == 415
    assert send(viewer, "labels", "POST", b"", {"Content-Length": "1000001"}, **page).status == 400
    assert not labels()


def test_two_viewers_lose_none_of_each_others_labels(serve):
    run_id, viewers = run(), [serve(), serve()]
    pages = [opened(viewer, run_id) for viewer in viewers]

    def label(number):
        return send(viewers[number % 2], "labels", "POST", change(f"q{number}"), **pages[number % 2]).status

    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(label, range(12))) == {200}
    assert len(labels()) == 12
    stale = send(viewers[1], "labels", "POST", change("q0", "fail"), **pages[1])
    assert "changed elsewhere" in stale.json["error"]
    assert labels()["q0", None].label == "pass"


def test_after_a_rerun_a_label_goes_to_the_response_on_show(serve):
    run(out="results.jsonl")
    shown = next(iter(rubricate.read_results("results.jsonl", row_id="q0")))
    viewer = serve("results.jsonl")
    page = opened(viewer, "results.jsonl", "results.jsonl")
    run(rows(fault="Parking costs nothing."), out="results.jsonl")
    assert send(viewer, "labels", "POST", change(), **page).status == 200
    assert labels()["q0", None].response_key == response_key(shown.case)
    again = send(viewer, "labels", id="q0", **opened(viewer, "results.jsonl", "results.jsonl"))
    assert [one["label"] for one in again.json] == [None, None, None]
    restarted = send(serve("results.jsonl"), "labels", "POST", change("q2"), **page)
    assert "Reload" in restarted.json["error"]


def test_a_blind_draw_is_shuffled_and_takes_in_rows_labelled_by_choice(serve):
    run_id, viewer = run(), serve()
    page = opened(viewer, run_id)
    order = send(viewer, "draw", metric=METRIC, candidate="bot", **page).json
    assert order != [row["id"] for row in rows()]
    assert sorted(order) == sorted(row["id"] for row in rows())
    send(viewer, "labels", "POST", change(order[0]), **page)
    send(viewer, "labels", "POST", change(order[1], blind=True), **page)
    assert send(viewer, "draw", metric=METRIC, candidate="bot", **page).json == [order[0], *order[2:]]
    assert {one["id"] for one in send(viewer, "queue", **page).json} == set(order[2:])


def test_only_blind_labels_correct_the_mean(serve):
    run_id, viewer = run(rows(40)), serve()
    page = opened(viewer, run_id)
    order = send(viewer, "draw", metric=METRIC, candidate="bot", **page).json
    for name in order[20:]:
        send(viewer, "labels", "POST", change(name, "fail"), **page)
    (before,) = send(viewer, "progress", **page).json["series"]
    assert (before["chosen"], before.get("corrected")) == (20, None)
    for name in order[:20]:
        send(viewer, "labels", "POST", change(name, blind=True), **page)
    (after,) = send(viewer, "progress", **page).json["series"]
    assert (after["blind"], after["judged"]) == (20, "0.500")
    assert float(after["corrected"]) > 0.8


def test_an_answer_that_two_candidates_gave_is_in_the_sample_of_each(serve):
    both = {"bot": rows(), "new": rows(fault="Parking costs nothing.")}
    rubricate.evaluate(both, "grounding", judge=ScriptedJudge(), cache=False, out="both.jsonl")
    viewer = serve("both.jsonl")
    page = opened(viewer, "both.jsonl", "both.jsonl")
    for candidate in both:
        order = send(viewer, "draw", metric=METRIC, candidate=candidate, **page).json
        assert len(order) == 12
        for name in order:
            shown = next(one for one in send(viewer, "labels", id=name, **page).json if one["candidate"] == candidate)
            label = "fail" if int(name[1:]) % 2 else "pass"
            body = change(name, label, candidate=candidate, blind=True, replaces=(shown["label"] or {}).get("time"))
            assert send(viewer, "labels", "POST", body, **page).status == 200
    series = send(viewer, "progress", **page).json["series"]
    assert [(one["blind"], one["corrected"]) for one in series] == [(12, "0.500")] * 2


def test_named_files_have_the_history_that_a_project_would_keep(serve):
    run(out="a.jsonl", gates=["grounding>=0.9"])
    run(out="b.jsonl", judge=ScriptedJudge(), judge_name="another", tag="lenient")
    named, kept = serve("a.jsonl", "b.jsonl"), send(serve(), "history").json
    assert [one | {"id": ""} for one in send(named, "history").json] == [one | {"id": ""} for one in kept]
    assert kept[0]["yardsticks"] != kept[1]["yardsticks"]
    Path("a.jsonl").unlink()
    assert [bool(one["problem"]) for one in send(named, "history").json] == [False, True]


def test_a_case_is_found_however_its_file_spells_the_id(serve, jsonl):
    lines = [{"id": name, "metric": "m", "score": 1} for name in ("é", 7, 'a"b', "7x")]
    compact = Path("compact.jsonl")
    compact.write_text("".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines))
    viewer = serve(compact, jsonl(lines))
    for name in ("é", "7", 'a"b'):
        assert [[one["id"] for one in run["results"]] for run in send(viewer, "case", id=name).json] == [[name]] * 2


def test_results_stored_by_the_first_release_open(serve):
    stored = sorted((Path(__file__).parents[1] / "stored").rglob("results*.jsonl"))
    assert stored
    for path in stored:
        viewer = serve(path)
        assert send(viewer, "progress", **opened(viewer, str(path), path)).json["series"]


def label_blind(viewer, page, names, verdict):
    for name in names:
        assert send(viewer, "labels", "POST", change(name, verdict(name), blind=True), **page).status == 200


def test_rows_that_were_disagreed_with_are_disagreements_to_calibrate_too(serve):
    run_id, viewer = run_with_criteria(), serve()
    page = opened(viewer, run_id)
    for name in ("q0", "q2", "q4"):  # one of two criteria is met, which is halfway
        send(viewer, "labels", "POST", change(name, "pass", metric="general_quality_v2"), **page)
    (shown,) = send(viewer, "progress", **page).json["series"]
    (found,) = rubricate.calibrate(f".rubricate/runs/{run_id}.jsonl", "labels.jsonl")
    assert shown["chosen"] - shown["chosen_agreed"] == found.false_alarms == 3


@pytest.mark.parametrize("best", [1, 5])
def test_pass_and_fail_on_a_graded_scale_correct_the_pass_rate(serve, jsonl, best):
    run(rows(20), out="graded.jsonl")
    good, scale = {5: 4, 1: 2}[best], {"low": 1, "high": 5, "best": best}
    lines = [json.loads(line) for line in Path("graded.jsonl").read_text().splitlines()]
    passes = {line["id"]: number % 4 > 0 for number, line in enumerate(lines)}
    graded = {"scale": scale, "sentences": [], "rubric_verdicts": []}
    path = jsonl([line | graded | {"score": good if passes[line["id"]] else 6 - good} for line in lines])
    viewer = serve(path)
    page = opened(viewer, str(path), path)
    label_blind(viewer, page, passes, lambda name: "pass" if passes[name] else "fail")
    (shown,) = send(viewer, "progress", **page).json["series"]
    assert shown["blind_agreed"] == 20
    assert (shown["figure"], shown["corrected"], shown["judged"]) == ("pass rate", "0.750", "0.750")


def test_no_mean_is_corrected_while_drawn_rows_have_new_responses(serve):
    viewer, names = serve(), [row["id"] for row in rows()]
    label_blind(viewer, opened(viewer, run()), names, lambda name: "pass")
    page = opened(viewer, run(rows(fault="Cake is free.")))
    (shown,) = send(viewer, "progress", **page).json["series"]
    assert (shown["blind"], shown["corrected"]) == (6, None)
    assert any("6 drawn rows" in warning for warning in shown["warnings"])
    label_blind(viewer, page, names[::2], lambda name: "fail")
    assert send(viewer, "progress", **page).json["series"][0]["corrected"] == "0.500"


def test_a_sentence_said_twice_and_judged_both_ways_has_no_verdict_to_agree_with(serve, jsonl):
    run(rows(1), out="once.jsonl")
    line = json.loads(Path("once.jsonl").read_text())
    sound, fault = line["sentences"]
    path = jsonl([line | {"sentences": [sound, sound, fault | {"label": sound["label"]}, fault]}])
    viewer = serve(path)
    shown = send(viewer, "labels", id="q0", **opened(viewer, str(path), path)).json
    assert [one["passed"] for one in shown if one["sentence"]] == [True, None]


def test_a_blind_label_is_still_blind_where_its_run_is_the_baseline(serve):
    first, second, viewer = run(), run(rows(fault="")), serve()
    label_blind(viewer, opened(viewer, first), ["q0"], lambda name: "fail")
    page = {"run": second, "baseline": first, "version": "".join(Runs([]).find(one).version for one in (second, first))}
    assert [one["label"]["blind"] for one in send(viewer, "labels", id="q0", **page).json if one["label"]] == [True]


def test_conversations_that_only_end_alike_do_not_share_a_label(serve):
    def conversation(name, reply="One moment.", result="done"):
        call = {"id": "1", "type": "function", "function": {"name": "refund", "arguments": "{}"}}
        messages = [
            {"role": "user", "content": "Refund me."},
            {"role": "assistant", "content": reply, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "1", "content": result},
            {"role": "assistant", "content": "It is refunded."},
        ]
        return {"id": name, "messages": messages}

    data = [conversation("a"), conversation("same"), conversation("rude", "Ugh."), conversation("lie", result="denied")]
    run_id, viewer = run(data, metrics=["hallucination"]), serve()
    page = opened(viewer, run_id)
    metric = send(viewer, "labels", id="a", **page).json[0]["metric"]
    assert send(viewer, "labels", "POST", change("a", metric=metric), **page).status == 200
    labelled = [row["id"] for row in data if send(viewer, "labels", id=row["id"], **page).json[0]["label"]]
    assert labelled == ["a", "same"]


def test_another_programs_results_on_another_scale_have_another_yardstick(serve):
    for name, high in (("a", 1), ("b", 5), ("c", 5)):
        line = {"id": "q", "metric": "m", "score": 1, "scale": {"low": 0, "high": high, "best": high}}
        Path(f"{name}.jsonl").write_text(json.dumps(line) + "\n")
    c, b, a = (run["yardsticks"] for run in send(serve("a.jsonl", "b.jsonl", "c.jsonl"), "history").json)
    assert a != b == c


def test_the_agreement_follows_labels_that_another_viewer_changes_and_undoes(serve):
    run_id, viewer, other = run(), serve(), serve()
    page, other_page = opened(viewer, run_id), opened(other, run_id)
    seen, time = [], None
    for label in ("pass", "fail", None):
        saved = send(other, "labels", "POST", change("q0", label, replaces=time), **other_page).json
        time = (saved[0]["label"] or {}).get("time")
        (counts,) = send(viewer, "agreement", **page).json
        seen.append((counts.get("chosen"), counts.get("chosen_agreed")))
    assert seen == [(1, 0), (1, 1), (None, None)]  # the judge failed q0
