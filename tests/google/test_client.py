"""Scripts written for Google's SDK, run on ours."""

import asyncio
import copy
import json
import subprocess
import sys
import threading
from pathlib import Path

import pandas as pd
import pydantic
import pytest
from google.genai import types as genai
from scripted import ScriptedJudge

import rubricate
from rubricate import Client, UsageError, types

ROWS = [{"prompt": "Name a herb.", "response": "Basil."}, {"prompt": "Name a fruit.", "response": "A plum."}]
QUALITY = types.RubricMetric.GENERAL_QUALITY


def say(role, text):
    return {"role": role, "parts": [{"text": text}]}


def only(result, row=0, candidate=0):
    (found,) = result.eval_case_results[row].response_candidate_results[candidate].metric_results.values()
    return found


TOOL = {"name": "next_ferry", "description": "Departures.", "parameters": {"type": "OBJECT", "properties": {}}}
AGENTS = {"port": {"agent_id": "port", "instruction": "Use the tool.", "tools": [{"function_declarations": [TOOL]}]}}
EVENTS = [
    {"author": "port", "content": {"role": "model", "parts": [{"function_call": {"name": "next_ferry", "args": {}}}]}},
    {
        "author": "port",
        "content": {"role": "user", "parts": [{"function_response": {"name": "next_ferry", "response": {"at": "9"}}}]},
    },
]
TRACE = [
    {"author": "user", "content": say("user", "When?")},
    *EVENTS,
    {"author": "port", "content": say("model", "9.")},
]
FULL_ROW = {
    "prompt": "When?",
    "response": "At 9.",
    "reference": "9",
    "context": "It leaves at 9.",
    "conversation_history": [say("user", "Hi"), say("model", "Hello")],
    "intermediate_events": EVENTS,
}


def test_a_typical_script_on_the_simulator(simulator):
    client = Client(project="p", location="us-central1", judge="openai:sim", base_url=simulator().url)
    names = [n for n in dir(types.RubricMetric) if not n.startswith(("GECKO", "TRAJ", "TOOL_CALL", "TOOL_N", "TOOL_P"))]
    rubrics = [types.evals.Rubric(rubricId="r1", content={"property": {"description": "Gives a time."}})]
    frame = pd.DataFrame([FULL_ROW | {"rubric_groups": {"mine": types.RubricGroup(rubrics=rubrics)}}])
    info = types.evals.AgentInfo(name="port", rootAgentId="port", agents=AGENTS)
    result = client.evals.evaluate(
        dataset=frame, metrics=[getattr(types.RubricMetric, name) for name in names], agent_info=info
    )
    assert [(one.num_cases_valid, one.num_cases_error) for one in result.summary_metrics] == [(1, 0)] * len(names)
    case = result.scores[0].case
    assert (case.conversation.system, case.conversation.tools[0].name) == ("Use the tool.", "next_ferry")
    assert len(case.history) == 1
    assert "agent_info" not in frame


def test_results_answer_to_googles_names():
    judge = ScriptedJudge({"Answers": "no"})
    first = types.EvaluationDataset(eval_dataset_df=pd.DataFrame(ROWS), candidate_name="old")
    result = Client(judge=judge).evals.evaluate(dataset=[first, ROWS], metrics=[QUALITY(version="v3")])

    assert result.metadata.candidate_names == ["old", "candidate_2"]
    assert [one.model_dump()["candidate"] for one in result.summary_metrics] == ["old", "candidate_2"]
    assert list(result.evaluation_dataset[1].eval_dataset_df["prompt"]) == ["Name a herb.", "Name a fruit."]
    results = result.eval_case_results[0].response_candidate_results[0].metric_results
    assert results["general_quality_v3"] is results["general_quality_v2"] is results.get("general_quality")
    assert results.get("general_quality_v1") is None
    verdict = only(result).rubric_verdicts[0]
    assert verdict.model_dump()["evaluated_rubric"]["content"] == {"property": {"description": "Answers the question."}}

    dumped = json.loads(result.model_dump_json(indent=2))
    assert dumped == result.model_dump(mode="json")
    one = dumped["eval_case_results"][1]["response_candidate_results"][1]["metric_results"]["general_quality_v2"]
    assert (one["metric_name"], one["error_message"], one["score"]) == ("general_quality_v2", None, 2 / 3)
    assert dumped["win_rates"]["general_quality_v2"] == {"win_rates": [0, 0], "tie_rate": 1}
    assert dumped["evaluation_dataset"][0]["eval_dataset_df"] == ROWS
    assert "errorMessage" in only(result).model_dump(by_alias=True)
    assert "error_message" not in only(result).model_dump(exclude_none=True)


def test_candidates_with_one_name_stay_apart():
    twins = [types.EvaluationDataset(eval_dataset_df=ROWS, candidateName="m") for _ in range(2)]
    assert rubricate.evaluate(twins, judge=ScriptedJudge()).metadata.candidate_names == ["m", "m_2"]


@pytest.mark.parametrize("kit", [types, genai])
def test_eval_cases_with_a_response_for_each_candidate(kit):
    def content(text, role=None):
        return kit.Content(role=role, parts=[kit.Part.from_text(text=text)])

    case = types.EvalCase(
        evalCaseId="herb",
        prompt=content("Another?"),
        responses=[types.ResponseCandidate(response=content(text)) for text in ("Thyme.", "Oak.")],
        reference=types.ResponseCandidate(response=content("Thyme.")),
        system_instruction=content("Be brief."),
        conversation_history=[
            types.evals.Message(author="user", content=content("A herb?")),
            types.evals.Message(author="model", content=content("Basil.", "model")),
        ],
        topic="food",
    )
    result = rubricate.evaluate(types.EvaluationDataset(eval_cases=[case]), types.Metric(name="exact_match"))
    assert [(one.id, one.candidate, one.score) for one in result.scores] == [
        ("herb", "candidate_1", 1),
        ("herb", "candidate_2", 0),
    ]
    read = result.scores[0].case
    assert (read.conversation.system, read.history[0].user, read.columns) == ("Be brief.", "A herb?", {"topic": "food"})


def test_agent_data_as_objects():
    data = types.evals.AgentData(agents=AGENTS, turns=[types.evals.ConversationTurn(turn_index=0, events=TRACE)])
    assert data.turns[0].events[1].content.parts[0].function_call.name == "next_ferry"
    for dataset in ([{"agent_data": data}], types.EvaluationDataset(eval_cases=[types.EvalCase(agent_data=data)])):
        result = rubricate.evaluate(dataset, types.RubricMetric.MULTI_TURN_TASK_SUCCESS, judge=ScriptedJudge())
        assert result.scores[0].score == 1
        assert result.scores[0].case.turn.steps[0].calls[0].result == {"at": "9"}


def test_agent_info_from_an_adk_agent():
    def next_ferry(island: str, late: bool = False):
        """Departures."""

    class LlmAgent:
        name, instruction, tools, sub_agents = "port", "Use the tool.", [next_ferry], []

    info = types.evals.AgentInfo.load_from_agent(LlmAgent())
    result = rubricate.evaluate(ROWS, "hallucination", agent_info=info, judge=ScriptedJudge())
    (tool,) = result.scores[0].case.conversation.tools
    assert (tool.description, tool.parameters["required"]) == ("Departures.", ["island"])


def test_options_reach_the_run_and_never_leak_into_a_later_use():
    judge = ScriptedJudge()
    evals = Client(judge=judge).evals
    evals.evaluate(dataset=ROWS[:1], metrics=[QUALITY(metric_spec_parameters={"guidelines": "No puns."})])
    evals.evaluate(dataset=ROWS[:1], metrics=[QUALITY])
    assert ["No puns." in prompt for prompt in judge.writing] == [True, False]

    row = ROWS[0] | {"rubric_groups": {"a": ["Is green."], "b": ["Is short."]}}
    for metric in (QUALITY(rubric_group_name="b"), QUALITY(metricSpecParameters={"rubricGroupKey": "b"})):
        verdicts = only(evals.evaluate(dataset=[row], metrics=[metric])).rubric_verdicts
        assert [one.evaluated_rubric.description for one in verdicts] == ["Is short."]


def test_a_sampling_count_is_votes():
    judge = ScriptedJudge()
    rubricate.evaluate(ROWS[:1], types.RubricMetric.COHERENCE(judge_model_sampling_count=3), judge=judge)
    assert judge.calls == 3


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"judge_model": "gemini-2.5-pro"}, "only to the judge that you named"),
        ({"judge_model_generation_config": {"temperature": 1}}, "judge_model_generation_config"),
        ({"metric_spec_parameters": {"guidlines": "x"}}, "does not use guidlines"),
        ({"metric_spec_parameters": {"evaluate_intermediate_nl_responses": True}}, "does not use evaluate_"),
    ],
)
def test_an_option_that_is_not_followed_is_announced(options, words):
    judge = ScriptedJudge()
    with pytest.warns(UserWarning, match=words):
        result = Client(judge=judge).evals.evaluate(dataset=ROWS, metrics=[QUALITY(**options)])
    assert judge.calls
    assert any(words in note for note in result.notes)


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda e: e.evaluate(dataset=ROWS, metrics=[QUALITY(version="v9")]), "has v1, v2"),
        (lambda e: e.evaluate(dataset=ROWS, metrics=[QUALITY(judge_modle="x")]), "Did you mean 'judge_model'"),
        (lambda e: e.evaluate(dataset=ROWS, config={"dest": "gs://b/x"}), "local folder"),
        (lambda e: e.evaluate(dataset=ROWS, agent="projects/1/x"), "agent_info"),
        (lambda e: e.evaluate(dataset=types.EvaluationDataset()), "empty"),
        (lambda e: e.evaluate(dataset=ROWS, metrics=[types.Metric(name="x", remote_custom_function="1")]), "never run"),
        (
            lambda e: e.evaluate(dataset=ROWS, metrics=[types.CodeExecutionMetric(name="x", custom_function="1")]),
            "never",
        ),
        (lambda e: e.run_inference(src=ROWS, model="gemini-2.5-flash"), "who serves it"),
        (lambda e: e.generate_rubrics(src=ROWS, predefined_spec_name="safety"), "does not write rubrics"),
        (lambda e: Client(jugde="x"), "Unknown option 'jugde'"),
        (lambda e: Client(judge="vertex", location="No/where").evals.evaluate(dataset=ROWS, dry_run=True), "No/where"),
    ],
)
def test_what_cannot_be_done_is_refused_before_any_call(attempt, words):
    judge = ScriptedJudge()
    with pytest.raises(UsageError, match=words):
        attempt(Client(judge=judge).evals)
    assert not judge.calls


def test_a_misspelt_metric_gets_a_hint():
    with pytest.raises(AttributeError, match="grounding"):
        _ = types.RubricMetric.GROUNDNG


def test_generated_rubrics_can_be_edited_and_are_the_ones_judged():
    judge = ScriptedJudge()
    evals = Client(judge=judge).evals
    rows = [{"prompt": "Name a herb.", "Topic": "food", "rubric_groups": {"kept": ["Is short."]}}]
    before = copy.deepcopy(rows)
    dataset = evals.generate_rubrics(src=rows, rubric_group_name="new", predefined_spec_name=QUALITY)
    assert rows == before

    frame = dataset.eval_dataset_df
    assert (list(frame["rubric_groups"][0]), frame["Topic"][0]) == (["kept", "new"], "food")
    frame["rubric_groups"][0]["new"][0].content.property.description = "Names a herb."
    frame["response"] = "Basil."
    result = evals.evaluate(dataset=dataset, metrics=[QUALITY(rubric_group_name="new")])
    assert only(result).rubric_verdicts[0].evaluated_rubric.description == "Names a herb."
    assert len(judge.writing) == 1


def test_rubrics_from_a_template_and_a_row_that_fails():
    def reply(prompt, answer):
        return {"criteria": []} if "fruit" in prompt else answer

    judge = ScriptedJudge(reply=reply)
    options = {"prompt_template": "Criteria for {prompt}", "rubric_type_ontology": ["TONE"], "rubric_group_name": "g"}
    with pytest.warns(UserWarning, match="1 of 2 rows got no rubrics"):
        dataset = rubricate.generate_rubrics(ROWS, judge=judge, **options)
    good, failed = (row["rubric_groups"] for row in dataset.to_rows())
    assert ([one.type for one in good["g"]], failed, list(dataset.errors)) == (["TONE"], {}, [1])
    assert judge.writing[0].count("Criteria for <prompt>\nName a herb.\n</prompt>")
    with pytest.raises(UsageError, match=r"row 1: the template has \{topic\}"):
        rubricate.generate_rubrics(ROWS, judge=judge, prompt_template="{topic}")


def test_media_beside_a_file_still_resolve_after_rubrics_are_added(tmp_path, jsonl):
    from PIL import Image

    Image.new("RGB", (8, 8)).save(tmp_path / "cat.png")
    judge = ScriptedJudge()

    async def seeing(prompt, schema, media):
        assert [one.data for one in media] == [(tmp_path / "cat.png").read_bytes()]
        return await judge(prompt, schema)

    dataset = rubricate.generate_rubrics(jsonl([ROWS[0] | {"image": "cat.png"}]), judge=seeing)
    assert rubricate.evaluate(dataset, judge=seeing).scores[0].score == 1


def test_batch_evaluate_writes_a_results_file(tmp_path):
    operation = Client(judge=ScriptedJudge()).evals.batch_evaluate(dataset=ROWS, metrics=[QUALITY], dest=tmp_path / "o")
    assert (operation.done, operation.error) == (True, None)
    assert [one.score for one in rubricate.read_results(Path(operation.name))] == [1, 1]


def test_loss_clusters_group_what_failed(capsys):
    evals = Client(judge=ScriptedJudge({"Answers": {"verdict": "no", "evidence": "It dodges."}})).evals
    result = evals.evaluate(dataset=ROWS, metrics=[QUALITY, "coherence"])
    found = evals.generate_loss_clusters(eval_result=result, metric=QUALITY)
    (analysis,) = found.results
    (cluster,) = analysis.clusters
    assert (cluster.item_count, cluster.taxonomy_entry.l2_category) == (2, "Not met: Answers the question.")
    assert cluster.examples[0].failed_rubrics == [
        types.FailedRubric(rubric_id="r1", classification_rationale="It dodges.")
    ]
    found.show()
    assert "Answers the question." in capsys.readouterr().out


def test_the_async_client():
    evals = Client(judge=ScriptedJudge()).aio.evals
    assert asyncio.run(evals.evaluate(dataset=ROWS)).summary_metrics[0].mean_score == 1


def test_importing_the_door_loads_nothing_heavy():
    script = "from rubricate import Client, types; import sys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pandas", "aiohttp", "yaml", "rubricate.api", "rubricate.metrics.catalog"} & set(loaded)


def test_googles_dataset_formats():
    def logged(role, text):
        return json.dumps({"role": role, "parts": [{"type": "text", "content": text}]})

    rows = [
        {
            "request": {"contents": [say("user", "Hi")]},
            "response": {"candidates": [{"content": say("model", "Hello")}]},
        },
        {"request": {"messages": [{"role": "user", "content": "Hi"}]}, "response": "Hello"},
        {"format": "observability", "request": logged("user", "Hi"), "response": logged("assistant", "Hello")},
    ]
    for row in rows:
        dataset = types.EvaluationDataset(eval_dataset_df=pd.DataFrame([row]))
        case = Client(judge=ScriptedJudge()).evals.evaluate(dataset=dataset).scores[0].case
        assert (case.prompt, case.response) == ("Hi", "Hello")


@pytest.mark.filterwarnings("error::UserWarning")
def test_judge_model_chooses_among_a_gemini_judges_models():
    def cost(model):
        metric = types.RubricMetric.FLUENCY(judge_model=f"projects/p/locations/l/publishers/google/models/{model}")
        return Client(judge="gemini", dry_run=True).evals.evaluate(dataset=ROWS, metrics=[metric]).estimate.cost

    assert cost("gemini-2.5-flash") < cost("gemini-2.5-pro")


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: types.Content(prats=[]), "Content has no field 'prats'. Did you mean 'parts'"),
        (lambda: types.AgentData(turns=[{"evnts": []}]), r"AgentData.turns.0: .* Did you mean 'events'"),
        (lambda: types.EvaluationDataset.model_validate({"candidateNam": "a"}), "Did you mean 'candidate_name'"),
        (lambda: types.EvaluateMethodConfig.model_validate([1]), "or a dict, not list"),
        (lambda: types.Rubric(weight="heavy"), "Rubric.weight: .*, not 'heavy'"),
        (lambda: types.Metric(name="x", judge_model_sampling_count=33), "judge_model_sampling_count: .* 32"),
        (lambda: types.Metric(), "needs a name"),
        (lambda: types.LLMMetric(name="x"), "needs a prompt_template"),
        (lambda: types.MetricPromptBuilder(criteria={"a": "b"}), "both needed"),
        (lambda: types.EvaluationDataset(gcs_source={"uris": ["gs://b/x"]}), "gcs_source is not read"),
        (lambda: rubricate.evaluate(ROWS, [3]), "A metric is a name"),
    ],
)
def test_a_bad_field_is_a_usage_error(attempt, words):
    with pytest.raises(UsageError, match=words):
        attempt()


def test_plain_values_stand_for_shapes():
    group = types.RubricGroup(rubrics=["Is short.", rubricate.Rubric.of("Is green.", weight=2)])
    case = types.EvalCase(eval_case_id=7, prompt="A herb?", responses=["Basil."], rubric_groups={"mine": group})
    (score,) = rubricate.evaluate([case], judge=ScriptedJudge()).scores
    assert (score.id, score.case.prompt, score.case.response) == ("7", "A herb?", "Basil.")
    rubrics = [one.evaluated_rubric for one in score.rubric_verdicts]
    assert [(one.description, one.weight) for one in rubrics] == [("Is short.", 1), ("Is green.", 2)]
    assert types.EvalCase.model_validate(case.model_dump(by_alias=True)).prompt == case.prompt


def test_a_tools_name_keeps_its_case():
    rows = [ROWS[0] | {"predicted_trajectory": [{"tool_name": "getWeather", "tool_input": {}}]}]
    assert only(rubricate.evaluate(rows, types.Metric(name="Trajectory_Single_Tool_Use:getWeather"))).score == 1


@pytest.mark.parametrize("name", ["", "*.csv", "1.csv", "memory://shards"])
def test_every_call_reads_what_a_run_reads(name, tmp_path):
    import fsspec

    (folder := tmp_path / "shards").mkdir()
    prompts = ["Un café?", "Un thé?"][: 1 if name == "1.csv" else 2]
    for number, prompt in enumerate(prompts, 1):
        content = f"prompt,response\n{prompt},Oui.\n".encode("cp1252")
        (folder / f"{number}.csv").write_bytes(content)
        fsspec.filesystem("memory").pipe_file(f"/{tmp_path.name}/{number}.csv", content)
    source = f"memory://{tmp_path.name}" if "://" in name else folder / name
    options = {"encoding": "cp1252", "judge": ScriptedJudge()}

    result = rubricate.evaluate(source, **options)
    for rows in (
        result.model_dump()["evaluation_dataset"][0]["eval_dataset_df"],
        result.evaluation_dataset[0].to_rows(),
        rubricate.generate_rubrics(source, **options).to_rows(),
        rubricate.run_inference(source, str.upper, encoding="cp1252").to_rows(),
    ):
        assert [row["prompt"] for row in rows] == prompts


@pytest.mark.parametrize(
    "call",
    [
        lambda evals, rows: evals.generate_rubrics(src=rows),
        lambda evals, rows: evals.run_inference(src=rows, model=str.upper),
    ],
)
def test_the_async_calls_read_off_the_callers_loop(call):
    readers = set()

    class Rows(list):
        def __iter__(self):
            for row in super().__iter__():
                readers.add(threading.current_thread())
                yield row

    asyncio.run(call(Client(judge=ScriptedJudge()).aio.evals, Rows(ROWS)))
    assert readers and threading.current_thread() not in readers


def test_the_metrics_of_googles_sdk_are_accepted():
    class Metric(pydantic.BaseModel):
        name: str
        judge_model_sampling_count: int | None = None
        some_later_field: str | None = None

    class LazyLoadedPrebuiltMetric:
        def __init__(self, name, version=None, **options):
            self.name, self.version, self.metric_kwargs = name, version, options

    judge = ScriptedJudge()
    prebuilt = LazyLoadedPrebuiltMetric("GENERAL_QUALITY", "v2", metric_spec_parameters={"guidelines": "No puns."})
    for metric in (Metric(name="general_quality"), prebuilt):
        (row,) = rubricate.generate_rubrics(ROWS[:1], metric=metric, judge=judge).to_rows()
        assert row["rubric_groups"]["general_quality"]
    assert ["No puns." in prompt for prompt in judge.writing] == [False, True]
