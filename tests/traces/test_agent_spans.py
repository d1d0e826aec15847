"""The spans of agent libraries, and the exports of tracing tools."""

import json
import random
from pathlib import Path

import pandas as pd
import pytest

from rubricate.core.value import to_json
from rubricate.data.cases import ReadOptions, read_cases

SAMPLES = Path(__file__).parent / "samples" / "agent_spans"
ASK, TIME, BOOK, SORRY = (
    "When is the next ferry to Orsa?",
    "It leaves at 14:20.",
    "Book 2 seats.",
    "Sorry, the 14:20 is sold out.",
)
CALLS = [("next_ferry", {"island": "Orsa"}, False), ("book", {"time": "14:20", "seats": 2}, True)]
FERRY = [
    *("pydantic-ai", "smolagents", "smolagents-code", "strands", "strands-latest", "strands-default-spans", "vercel"),
    *("compare-v1-spans", "langsmith-root-runs", "mlflow-trace-to-json"),
]
MARK = "zqmarkqz"


def rows(name):
    return [json.loads(line) for line in (SAMPLES / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()]


def one(source):
    [case] = read_cases(source)
    return case


def tool_calls(case):
    return [call for _, step in case.conversation.numbered_steps() for call in step.calls if not call.built_in]


def calls(case):
    return [(call.name, call.arguments, call.is_error) for call in tool_calls(case)]


def said(case):
    return [(turn.user, *filter(None, (step.text for step in turn.steps))) for turn in case.conversation.turns]


def assert_ferry(case, expected_calls=CALLS):
    assert said(case) == [(ASK, TIME), (BOOK, SORRY)]
    assert (case.prompt, case.response, case.app_error, case.conversation.gaps) == (BOOK, SORRY, None, ())
    assert calls(case) == expected_calls


@pytest.mark.parametrize("name", FERRY)
def test_two_turns_with_a_tool_error(name):
    case = one(SAMPLES / f"{name}.jsonl")
    assert_ferry(case)
    assert tool_calls(case)[0].result in ({"departs": "14:20"}, "{'departs': '14:20'}")
    assert case.conversation.system == (None if name == "langsmith-root-runs" else "You are a ferry agent.")
    assert not [note for note in case.conversation.notes if note.startswith("the span")]


@pytest.mark.parametrize("name", ["smolagents", "pydantic-ai", "strands"])
def test_the_last_trace_alone_holds_the_history(name):
    spans = rows(name)
    assert_ferry(one([span for span in spans if span["context"]["trace_id"] == spans[-1]["context"]["trace_id"]]))


def test_a_hand_off_is_one_call():
    assert_ferry(one(rows("openai-agents-handoff-spans")), [CALLS[0], ("transfer_to_booker", {}, False), CALLS[1]])


def test_a_run_out_of_turns_has_no_answer_and_no_score(cli):
    path = SAMPLES / "openai-agents-max-turns-spans.jsonl"
    case = one(path)
    assert (case.prompt, case.response) == (BOOK, "")
    assert "Max turns exceeded" in case.app_error
    done = cli("run", path, "-m", "trajectory_single_tool_use:book")
    assert (done.exit_code, "Max turns exceeded" in done.stdout + done.stderr) == (3, True)


@pytest.mark.parametrize("name", ["pydantic-ai", "smolagents", "strands"])
def test_a_crash_counts_only_in_the_last_run(name):
    for index, error in ((0, None), (1, "boom")):
        spans = rows(name)
        [span for span in spans if not span["parent_id"]][index]["status"] = {"code": "ERROR", "description": "boom"}
        assert (one(spans).app_error, one(spans).prompt) == (error, BOOK)


def test_a_structured_answer_is_taken_from_the_agents_span():
    spans = rows("pydantic-ai")
    call = {"type": "tool_call", "id": "z", "name": "final_result", "arguments": {"booked": False}}
    spans[-2]["attributes"]["gen_ai.output.messages"] = json.dumps([{"role": "assistant", "parts": [call]}])
    spans[-1]["attributes"]["final_result"] = '{"booked": false}'
    assert (one(spans).prompt, one(spans).response) == (BOOK, '{"booked": false}')


def test_the_native_trace_of_openai_agents_is_read_where_it_has_the_text():
    items = rows("openai-agents-native-trace")
    cases = list(read_cases(items))
    assert [calls(case) for case in cases] == [CALLS[:1], CALLS[1:]]
    assert all("only the id of each response" in case.conversation.gaps[0] for case in cases)
    generations = iter(model_calls())
    for item in items:
        if item["object"] == "trace":
            item["group_id"] = "chat-1"
        elif item["span_data"]["type"] == "response":
            given, returned = next(generations)
            item["span_data"] = {"type": "generation", "input": given, "output": [returned]}
    assert_ferry(one(items))
    assert one(items).id == "chat-1"


def model_calls():
    """What the model was sent and said in each of the four calls."""
    last = json.loads((SAMPLES / "langfuse-download.json").read_text(encoding="utf-8"))["observations"][-1]
    chat = [*last["input"], last["output"]]
    return [(chat[:index], message) for index, message in enumerate(chat) if message["role"] == "assistant"]


def test_langfuse_as_a_download_and_as_rows_of_observations(tmp_path):
    path = SAMPLES / "langfuse-download.json"
    unmarked = [CALLS[0], (*CALLS[1][:2], False)]  # it has no tool span
    assert_ferry(one(path), unmarked)
    observations = json.loads(path.read_text(encoding="utf-8"))["observations"]
    failed = {"type": "TOOL", "name": "book", "level": "ERROR", "input": {"args": [], "kwargs": {}}, "output": None}
    observations.append(observations[0] | failed | {"id": "o7", "startTime": "2027-01-04T10:00:07Z"})
    assert_ferry(one(pd.DataFrame(observations)))
    encoded = [row | {key: json.dumps(row[key]) for key in ("input", "output")} for row in observations]
    pd.DataFrame(encoded).to_csv(tmp_path / "export.csv", index=False)
    assert_ferry(one(tmp_path / "export.csv"))


def test_langsmith_runs_with_their_children():
    def run(number, run_type, inputs, outputs, **fields):
        ids = {"id": f"r{number}", "trace_id": "r0", "session_id": "the project", "name": "book"}
        times = {"start_time": f"2027-01-04T10:00:0{number}"}
        return ids | times | {"run_type": run_type, "inputs": inputs, "outputs": outputs} | fields

    def llm(number, given, returned):
        outputs = {"generations": [[{"text": "", "message": returned, "type": "ChatGeneration"}]]}
        return run(number, "llm", {"messages": [given]}, outputs, parent_run_id="r0")

    found = {"documents": [{"page_content": "Ferries hold 12.", "metadata": {}}]}
    children = [
        run(1, "retriever", {"query": "seats"}, found, parent_run_id="r0"),
        llm(2, *model_calls()[2]),
        run(3, "tool", {"input": "{'time': '14:20', 'seats': 2}"}, None, error="sold out", parent_run_id="r0"),
        llm(4, *model_calls()[3]),
    ]
    root = run(0, "chain", {"input": BOOK}, {"output": SORRY}, extra={"metadata": {"thread_id": "t"}})
    for source in ([root | {"child_runs": children}], pd.DataFrame([*reversed(children), root])):
        assert_ferry(case := one(source))
        assert (case.id, case.context) == ("t", ("Ferries hold 12.",))


def test_mlflows_table_of_traces(tmp_path):
    traces = [row["info"] | row["data"] | {"request": {}, "response": ""} for row in rows("mlflow-trace-to-json")]
    pd.DataFrame(traces).to_csv(tmp_path / "traces.csv", index=False)
    assert_ferry(one(pd.DataFrame(traces)))
    assert_ferry(one(tmp_path / "traces.csv"))


def test_phoenixs_table_of_spans(tmp_path):
    def row(span):
        fields = {"name": span["name"], "parent_id": span["parent_id"], "status_code": span["status"]["status_code"]}
        fields |= {f"context.{key}": value for key, value in span["context"].items()}
        for key, value in span["attributes"].items():
            if key.startswith(("llm.input_messages", "llm.output_messages")):
                _, column, index, rest = key.split(".", 3)
                messages = fields.setdefault(f"attributes.llm.{column}", [])
                messages += [{} for _ in range(len(messages), int(index) + 1)]
                messages[int(index)][rest] = value
            else:
                fields[f"attributes.{key}"] = value
        return fields | {"start_time": pd.Timestamp(span["start_time"]), "events": []}

    table = pd.DataFrame(map(row, rows("compare-v1-spans"))).set_index("context.span_id", drop=False)
    table.to_csv(tmp_path / "spans.csv", index=False)
    assert_ferry(one(table))
    assert_ferry(one(tmp_path / "spans.csv"))


def test_a_retrieval_that_found_nothing_is_an_empty_context():
    spans = rows("empty-retrieval-spans")
    assert [case.context for case in read_cases(spans)] == [("It shuts at six.",), ()]
    assert [case.context for case in read_cases(spans[:4] + spans[5:])] == [("It shuts at six.",), ()]


@pytest.mark.parametrize(
    ("index", "change", "gap"),
    [
        (5, {"start_time": "noon"}, "'noon'"),
        (5, {"attributes": {"llm.input_messages.0.message.role": "oracle"}}, "'oracle'"),
        (5, {"attributes": {"llm.input_messages.0.message.role": "system", "output.value": "Hi"}}, "not recorded"),
        (5, {"attributes": {"openinference.span.kind": "LLM", "output.value": '{"said": "Hi"}'}}, "'said'"),
        (4, {"attributes": {"acme.tool_name": "delete"}}, "`acme.tool_name`"),
    ],
)
def test_one_odd_trace_is_a_gap_in_its_own_row(index, change, gap):
    spans = rows("empty-retrieval-spans")
    spans[index] |= change
    cases = {case.id: case for case in read_cases(spans)}
    assert (cases["a"].response, cases["a"].conversation.gaps) == ("At six.", ())
    assert gap in " ".join(cases["b"].conversation.gaps)


def test_an_envelope_that_is_not_understood_is_not_the_answer():
    case = one([{"id": "r", "run_type": "chain", "inputs": {"question": "When?"}, "outputs": {"state": {"n": 1}}}])
    assert (case.response, "'state'" in case.conversation.gaps[0]) == ("", True)


def test_two_recorded_runs_join_on_what_the_user_said(cli, tmp_path):
    old, new = (SAMPLES / f"compare-v{number}-spans.jsonl" for number in (1, 2))
    metric = ("-m", "trajectory_single_tool_use:book")
    for data, name in ((old, "old.jsonl"), (new, "new.jsonl")):
        assert cli("run", data, *metric, "--out", tmp_path / name).exit_code == 0
    for command in (
        ("run", old, new, *metric),
        ("run", new, *metric, "--baseline", tmp_path / "old.jsonl"),
        ("compare", tmp_path / "old.jsonl", tmp_path / "new.jsonl"),
    ):
        done = cli(*command, "--json")
        assert "rows were joined on" in done.stdout + done.stderr
        assert [one["rows"] for one in json.loads(done.stdout)["comparisons"]] == [1]


def accounted_for(source):
    return any(MARK.encode() in to_json(case) for case in read_cases(source))


@pytest.mark.parametrize("name", FERRY)
def test_whatever_was_said_reaches_the_case(name):
    text = (SAMPLES / f"{name}.jsonl").read_text(encoding="utf-8")
    for words in ("next ferry to", "It leaves", "Book 2", "Sorry, the", "departs", "island", "next_ferry"):
        assert accounted_for(list(map(json.loads, text.replace(words, MARK).splitlines()))), words


def odd_attributes(rng):
    """A span's attributes with the mark as content. Where it is not read, the span's name has to be given."""
    message = {"role": rng.choice(["user", "assistant", "oracle"]), "parts": [{"type": "acme", "content": MARK}]}
    content = rng.choice([MARK, json.dumps({"acme": MARK}), json.dumps([message]), json.dumps([message])[:-4]])
    place = rng.choice(["input", "output"])
    kind = rng.choice(["ACME", "GUARDRAIL", "CHAIN", "TOOL", "RETRIEVER"])
    return rng.choice(
        [
            {"openinference.span.kind": kind, f"{place}.value": content},
            {"mlflow.spanType": json.dumps(kind), f"mlflow.span{place.title()}s": json.dumps(content)},
            {"gen_ai.operation.name": "acme", f"gen_ai.{place}.messages": content},
            {rng.choice(["acme.prompt", "acme.tool.name", f"acme.{place}", "llm.completion"]): content},
        ]
    )


@pytest.mark.parametrize("name", ["pydantic-ai", "smolagents", "strands", "strands-latest", "compare-v1-spans"])
def test_a_planted_span_reaches_the_case_a_note_or_a_gap(name):
    rng, spans = random.Random(name), rows(name)
    for _ in range(60):
        beside = rng.choice(spans)
        context = {"trace_id": rng.choice([beside["context"]["trace_id"], "alone"]), "span_id": "planted"}
        planted = beside | {"name": MARK, "context": context, "attributes": odd_attributes(rng), "events": []}
        assert accounted_for([*spans, planted]), planted["attributes"]
        plain = {"http.request.method": "GET", "http.response": "200", "db.query.text": "select 1"}
        assert one([*spans, planted | {"attributes": plain}]) == one(spans)


@pytest.mark.parametrize("name", ["pydantic-ai", "strands-latest", "strands"])
def test_a_planted_part_reaches_the_case_a_note_or_a_gap(name):
    rng = random.Random(name)
    for _ in range(30):
        spans = rows(name)
        model = rng.choice([span for span in spans if span["attributes"]["gen_ai.operation.name"] == "chat"])
        holder = model["events"][-1]["attributes"] if model["events"] else model["attributes"]
        key = "message" if "message" in holder else "gen_ai.output.messages"
        value = json.loads(holder[key])
        parts = value if key == "message" else value[0]["parts"]
        odd = [{"type": "acme", "content": MARK}, {"acme": {"text": MARK}}, {"type": "text", "content": MARK}]
        parts.insert(rng.randint(0, 1), rng.choice(odd))
        holder[key] = json.dumps(value)
        assert accounted_for(spans), value


@pytest.mark.parametrize("name", ["smolagents", "smolagents-code", "pydantic-ai"])
def test_both_turns_in_one_trace(name):
    assert_ferry(one([span | {"context": span["context"] | {"trace_id": "t"}} for span in rows(name)]))


def test_what_smolagents_says_to_itself_is_neither_prompt_nor_answer():
    spans = rows("smolagents-code")
    nudge = {"llm.input_messages.12.message.role": "user", "llm.input_messages.12.message.content": "Now proceed."}
    [span for span in spans if span["name"] == "Scripted.generate"][-1]["attributes"] |= nudge
    assert_ferry(one(spans))
    steps = [span for span in spans if span["name"].endswith("generate")]
    assert "final answer was not recorded" in list(read_cases(steps))[-1].conversation.gaps[0]


def test_an_export_is_plain_rows_once_its_response_is_named():
    run = {"id": "r", "run_type": "chain", "inputs": "When?", "outputs": "Soon.", "edited": "At six."}
    [case] = read_cases([run], ReadOptions(columns={"prompt": "inputs", "response": "edited"}))
    assert (case.prompt, case.response, one([run]).response) == ("When?", "At six.", "Soon.")
