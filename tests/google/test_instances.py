import json
import os
import subprocess
from pathlib import Path

import pytest

import rubricate
from rubricate import types

SDK_PYTHON = os.environ.get("TEST_GOOGLE_SDK_PYTHON")
OFFLINE = {"NO_GCE_CHECK": "true", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}


def said(role, *parts):
    return {"role": role, "parts": [{"text": part} if isinstance(part, str) else part for part in parts]}


CALL = said("model", {"functionCall": {"id": "c1", "name": "find", "args": {"orderId": 7, "note": None}}})
RESULT = said("user", {"function_response": {"id": "c1", "name": "find", "response": {"result": "Sent"}}})
TOOL = {"name": "find", "parameters": {"type": "OBJECT", "properties": {"orderId": {"type": "INTEGER"}}}}
AGENTS = {"myShop": {"agent_id": "myShop", "instruction": "Help.", "tools": [{"functionDeclarations": [TOOL]}]}}
EVENTS = [
    {"author": "user", "content": said("user", "Where is 7?")},
    {"author": "myShop", "content": CALL, "state_delta": {"lastOrder": 7}, "event_time": "2026-01-02T03:04:05Z"},
    {"author": "myShop", "content": RESULT},
    {"author": "myShop", "content": said("model", "Sent.")},
]
TRACE = {"agents": AGENTS, "turns": [{"turn_index": 0, "turn_id": "first", "events": EVENTS}]}
PLAIN = {"prompt": "Where is 7?", "response": "Sent."}
ROWS = [
    PLAIN | {"reference": "Sent.", "instruction": "Be brief.", "context": ["One."], "Meta Data": {"aB": [1, None]}},
    PLAIN | {"context": [{"title": "T", "text": "One."}], "tools": [{"function_declarations": [TOOL]}]},
    {"prompt": said("user", "Where", "is 7?"), "response": CALL, "reference": CALL},
    PLAIN | {"history": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]},
    PLAIN | {"conversation_history": json.dumps([said("user", "Hi", "there"), CALL, RESULT, said("model", "Yes")])},
    PLAIN | {"rubric_groups": {"mine": [{"rubric_id": "r", "content": {"property": {"description": "Kind."}}}]}},
    PLAIN
    | {"intermediate_events": [{"event_id": "e1", "content": CALL}, {"event_id": "e2", "content": RESULT}]}
    | {"agent_info": {"name": "myShop", "agents": AGENTS, "root_agent_id": "myShop"}},
    PLAIN | {"agent_data": TRACE, "user_scenario": {"startingPrompt": "Where is 7?", "conversationPlan": "Ask."}},
    PLAIN | {"agent_data": json.dumps(TRACE)},
    PLAIN | {"agent_eval_data": TRACE, "messages": [{"role": "user", "content": "Where is 7?"}]},
]


def instances(dataset):
    seen = {}

    def keep(instance):
        seen[instance["id"]] = dict(instance)
        return 1

    result = rubricate.evaluate(dataset, types.Metric(name="keep", custom_function=keep))
    return [seen[score.id] for score in result.scores]


def missing(theirs, ours, path):
    """The paths at which ours lacks or changes something of theirs."""
    if isinstance(theirs, dict) and isinstance(ours, dict):
        return [p for key in theirs for p in missing(theirs[key], ours.get(key, "absent"), f"{path}.{key}")]
    if isinstance(theirs, list) and isinstance(ours, list) and len(theirs) == len(ours):
        return [
            p for index, pair in enumerate(zip(theirs, ours, strict=True)) for p in missing(*pair, f"{path}.{index}")
        ]
    return [] if theirs == ours else [f"{path}: {theirs!r} != {ours!r}"]


@pytest.mark.skipif(not SDK_PYTHON, reason="TEST_GOOGLE_SDK_PYTHON is not set; see .ci/run")
def test_a_function_gets_all_that_the_sdk_gives_it():
    command = [SDK_PYTHON, Path(__file__).with_name("sdk_instances.py")]
    done = subprocess.run(command, input=json.dumps(ROWS), capture_output=True, text=True, env=OFFLINE)
    assert done.returncode == 0, done.stderr
    theirs = json.loads(done.stdout)
    assert len(theirs) == len(ROWS)
    assert missing(theirs, instances(ROWS), "rows") == []


def test_a_new_answer_leaves_nothing_of_the_old_one():
    rows = [PLAIN | {"agent_data": TRACE, "intermediate_events": [{"content": CALL}]}]
    metric = types.Metric(name="old", custom_function=lambda instance: "Sent" in json.dumps(instance))
    assert rubricate.evaluate(rows, metric, target=lambda prompt: "Lost.").scores[0].score == 0
    assert rubricate.evaluate(rows, metric).scores[0].score == 1
