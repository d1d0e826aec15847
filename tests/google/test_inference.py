import copy
import itertools
import json
from pathlib import Path

import pandas as pd
import pytest
from google.genai import types as genai

import rubricate
from rubricate import Client, InputError, UsageError, types

ROWS = [{"prompt": "a", "reference": "A"}, {"prompt": "b", "reference": "B"}]
CHAT = {
    "instruction": "Be brief.",
    "history": [{"role": "user", "content": "A herb?"}, {"role": "model", "content": "Basil."}],
    "prompt": "Another?",
}


def shout(prompt):
    return prompt.upper()


async def shout_later(prompt):
    return prompt.upper()


@pytest.mark.parametrize("model", [shout, shout_later])
def test_a_function_answers_each_prompt(model):
    frame = pd.DataFrame(ROWS)
    evals = Client().evals
    dataset = evals.run_inference(src=frame, model=model)
    assert list(dataset.eval_dataset_df["response"]) == ["A", "B"]
    assert list(frame.columns) == ["prompt", "reference"]
    (summary,) = evals.evaluate(dataset=dataset, metrics=["exact_match"]).summary_metrics
    assert (summary.candidate, summary.mean_score) == (model.__name__, 1)


@pytest.mark.parametrize("touch_frame", [False, True])
@pytest.mark.parametrize("failure", [lambda: 1 / 0, lambda: None, lambda: {"error": "quota"}])
def test_a_failed_row_is_unjudged(failure, touch_frame):
    with pytest.warns(UserWarning, match="1 of 2 rows got no response"):
        dataset = rubricate.run_inference(ROWS, lambda prompt: failure() if prompt == "b" else "A")
    assert list(dataset.errors) == [1]
    result = rubricate.evaluate(dataset.eval_dataset_df if touch_frame else dataset, "exact_match")
    assert [(one.score, one.error_kind) for one in result.scores] == [(1, None), (None, "app_error")]
    assert (result.scores[1].error, result.complete) == (dataset.errors[1], False)
    retried = rubricate.run_inference(dataset, shout)
    assert not retried.errors
    assert rubricate.evaluate(retried, "exact_match").complete


@pytest.mark.parametrize("template", [None, "{prompt}"])
@pytest.mark.parametrize("saved", ["inference_results.jsonl", "frame.jsonl", "frame.csv", "frame.parquet"])
def test_a_cap_leaves_rows_unjudged_wherever_they_are_saved(saved, template, tmp_path):
    with pytest.warns(UserWarning, match="1 of 2 rows got no response"):
        config = {"dest": tmp_path, "prompt_template": template}
        dataset = rubricate.run_inference(ROWS, shout, max_calls=1, config=config)
    frame = dataset.eval_dataset_df
    frame.to_json(tmp_path / "frame.jsonl", orient="records", lines=True)
    frame.to_csv(tmp_path / "frame.csv", index=False)
    frame.to_parquet(tmp_path / "frame.parquet")
    for source in (tmp_path / saved, pd.read_csv(tmp_path / "frame.csv")):
        result = rubricate.evaluate(source, "exact_match")
        assert {(one.score, one.error) for one in result.scores} == {(1, None), (None, *dataset.errors.values())}
        assert not result.complete


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ({"response": json.dumps({"error": "Failed on attempt 3/3: 503 UNAVAILABLE"})}, "app_error"),
        ({"response": {"error": "Prompt blocked after retries", "prompt_feedback": {}}}, "app_error"),
        ({"response": json.dumps({"error": "No such city"})}, None),
        ({"response": "B", "inference_error": "False"}, None),
        ({"response": None, "Inference Error": "503"}, "app_error"),
    ],
)
def test_a_failure_is_told_from_an_answer(cells, kind):
    rows = [ROWS[0] | {"response": "A"}, ROWS[1] | cells]
    assert rubricate.evaluate(rows, "exact_match").scores[1].error_kind == kind


def test_dest_never_replaces_an_input_or_other_work(tmp_path):
    asked, file = [], tmp_path / "inference_results.jsonl"
    file.write_text("my notes")
    with pytest.raises(UsageError, match="would be overwritten"):
        rubricate.run_inference(ROWS, asked.append, config={"dest": tmp_path})
    assert file.read_text() == "my notes"
    file.write_text(json.dumps(ROWS[0] | {"response": "old"}))
    with pytest.raises(UsageError, match="is an input"):
        rubricate.run_inference(tmp_path, asked.append, config={"dest": tmp_path})
    assert not asked


def test_only_a_named_function_is_cached_and_a_repeated_prompt_is_a_new_sample():
    counter = itertools.count()

    def responses(**options):
        dataset = rubricate.run_inference([ROWS[0]] * 2, lambda prompt: str(next(counter)), **options)
        return sorted(row["response"] for row in dataset.to_rows())

    assert responses(model_name="v1") == responses(model_name="v1") == ["0", "1"]
    assert responses(model_name="v2") == ["2", "3"]
    assert responses() != responses()


def test_history_and_instruction_reach_a_function_that_takes_messages():
    dataset = rubricate.run_inference([CHAT], lambda messages: " | ".join(m["content"] for m in messages))
    assert dataset.to_rows()[0]["response"] == "Be brief. | A herb? | Basil. | Another?"
    with pytest.warns(UserWarning, match="messages="):
        assert rubricate.run_inference([CHAT], shout).to_rows()[0]["response"] == "ANOTHER?"


def test_a_hosted_model_gets_the_whole_request_and_is_cached():
    import threading
    from http.server import BaseHTTPRequestHandler, HTTPServer

    bodies = []

    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()
            choice = {"message": {"content": "Thyme."}, "finish_reason": "stop"}
            self.wfile.write(json.dumps({"choices": [choice]}).encode())

    with HTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        evals = Client(judge="openai:judge", base_url=f"http://127.0.0.1:{server.server_port}/v1").evals
        generation = genai.GenerateContentConfig(temperature=0.5, max_output_tokens=9, top_k=3, candidate_count=2)
        with pytest.warns(UserWarning, match="not sent: candidate_count."):
            first, second = [
                evals.run_inference(src=[CHAT], model=name, config={"generate_content_config": generation})
                for name in ("openai:small", "openai/small")
            ]
        server.shutdown()
    (body,) = bodies
    assert body["model"] == "small"
    assert (body["temperature"], body.get("max_tokens") or body["max_completion_tokens"]) == (0.5, 9)
    assert [message["content"] for message in body["messages"]] == ["Be brief.", "A herb?", "Basil.", "Another?"]
    assert first.to_rows() == second.to_rows() == [CHAT | {"response": "Thyme."}]


def test_templates_make_candidates_that_can_be_compared(tmp_path):
    rows = [{"Word": "a {word}", "reference": "SAY A {WORD}"}]
    before = copy.deepcopy(rows)
    datasets = [
        rubricate.run_inference(rows, shout, config={"promptTemplate": template, "dest": tmp_path})
        for template in ("say {word}", 'as {"json": {word}}')
    ]
    assert rows == before
    assert [one.score for one in rubricate.evaluate(datasets, "exact_match").scores] == [1, 0]
    assert json.loads((tmp_path / "inference_results.jsonl").read_text())["response"] == 'AS {"JSON": A {WORD}}'
    with pytest.raises(InputError, match=r"row 1: the prompt_template has \{topic\}"):
        rubricate.run_inference(rows, shout, config=types.EvalRunInferenceConfig(prompt_template="{topic}"))


@pytest.mark.parametrize(
    "row",
    [
        {"prompt": "a", "response": "old", "reference": "A"},
        {"request": "a", "reference": "A"},
        {
            "request": {
                "contents": [{"role": "user", "parts": [{"text": "a"}]}, {"role": "model", "parts": [{"text": "A"}]}]
            }
        },
        {"request": {"messages": [{"role": "user", "content": "a"}]}, "reference": "A"},
        {"messages": [{"role": "user", "content": "a"}, {"role": "assistant", "content": "old"}], "reference": "A"},
    ],
)
def test_every_layout_ends_with_just_the_new_response(row):
    (score,) = rubricate.evaluate(rubricate.run_inference([row], shout), "exact_match").scores
    assert (score.score, score.case.prompt, [step.text for step in score.case.turn.steps]) == (1, "a", ["A"])


@pytest.mark.parametrize(
    "reply",
    [
        {"choices": [{"message": {"role": "assistant", "content": "A"}}]},
        genai.GenerateContentResponse(candidates=[{"content": {"role": "model", "parts": [{"text": "A"}]}}]),
    ],
)
def test_a_providers_whole_reply_gives_its_text(reply):
    assert rubricate.run_inference(ROWS[:1], lambda prompt: reply).to_rows()[0]["response"] == "A"


def test_an_adk_eval_set_awaits_responses():
    path = Path(__file__).parents[1] / "traces" / "samples" / "adk-evalset.json"
    dataset = types.EvaluationDataset.load_from_adk_eval_set(path)
    row = dataset.to_rows()[0]
    assert row["prompt"] and "response" not in row
    answered = rubricate.run_inference(dataset, lambda messages: row["reference"])
    case = rubricate.evaluate(answered, "exact_match").scores[0].case
    original = (
        rubricate.evaluate(path, types.Metric(name="n", custom_function=len), adk_evalset="reference").scores[0].case
    )
    assert case.response == original.reference

    def outline(one):
        steps = [step for turn in one.history for step in turn.steps]
        return [turn.user for turn in one.history], [(s.text, [(c.name, c.result) for c in s.calls]) for s in steps]

    assert outline(case) == outline(original)


def test_show_escapes_control_characters(capsys):
    rubricate.run_inference(ROWS, lambda prompt: "\x1b[2Jgone").show()
    shown = capsys.readouterr().out
    assert "gone" in shown and "\x1b" not in shown
