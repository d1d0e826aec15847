"""Drives Google's own SDK against a server on loopback, and prints what it got as JSON.

    python google_sdk.py URL agentplatform|vertexai TOKEN

It runs in an environment that has google-cloud-aiplatform[evaluation], and needs no Google account.
"""

import base64
import importlib
import ipaddress
import json
import logging
import os
import struct
import sys
import warnings
import zlib

GROUP = "own"
COMPUTED = ("exact_match", "bleu", "rouge_1", "rouge_l_sum")
COMPUTED_ON_CALLS = ("tool_call_valid", "tool_name_match", "tool_parameter_key_match", "tool_parameter_kv_match")


def is_loopback(host):
    if isinstance(host, bytes):
        host = host.decode()
    if host == "localhost":
        return True
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def stay_local():
    """Make any attempt to leave loopback, or to find real credentials, fail."""
    for name in list(os.environ):
        if name.upper().startswith(("GOOGLE_", "GEMINI_")) or name.upper().endswith("_PROXY"):
            del os.environ[name]
    os.environ.update(
        NO_GCE_CHECK="true",
        LITELLM_LOCAL_MODEL_COST_MAP="True",  # else importing the SDK downloads a price list
        GOOGLE_API_USE_CLIENT_CERTIFICATE="false",
        TQDM_DISABLE="1",
    )

    def guard(event, args):
        if event in ("socket.getaddrinfo", "socket.gethostbyname"):
            host = args[0]
        elif event in ("socket.connect", "socket.sendto") and isinstance(args[1], tuple):
            host = args[1][0]
        else:
            return
        if host is not None and not is_loopback(host):
            raise PermissionError(f"refused to contact {host!r}: loopback only")

    sys.addaudithook(guard)

    import google.auth

    def no_default(*args, **kwargs):
        raise PermissionError("the SDK asked for Application Default Credentials")

    google.auth.default = no_default


def red_png(side=64):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    pixels = zlib.compress((b"\0" + b"\xff\0\0" * side) * side)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


# Two seconds of plain red, 64x64, H.264.
RED_MP4 = base64.b64decode(
    "AAAAIGZ0eXBpc29tAAACAGlzb21pc28yYXZjMW1wNDEAAAM9bW9vdgAAAGxtdmhkAAAAAAAAAAAAAAAAAAAD6AAAB9AAAQAAAQAAAAAAAAAA"
    "AAAAAAEAAAAAAAAAAAAAAAAAAAABAAAAAAAAAAAAAAAAAABAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAgAAAox0cmFrAAAAXHRr"
    "aGQAAAADAAAAAAAAAAAAAAABAAAAAAAAB9AAAAAAAAAAAAAAAAAAAAAAAAEAAAAAAAAAAAAAAAAAAAABAAAAAAAAAAAAAAAAAABAAAAAAEAA"
    "AABAAAAAAAAkZWR0cwAAABxlbHN0AAAAAAAAAAEAAAfQAABAAAABAAAAAAIEbWRpYQAAACBtZGhkAAAAAAAAAAAAAAAAAABAAAAAgABVxAAA"
    "AAAALWhkbHIAAAAAAAAAAHZpZGUAAAAAAAAAAAAAAABWaWRlb0hhbmRsZXIAAAABr21pbmYAAAAUdm1oZAAAAAEAAAAAAAAAAAAAACRkaW5m"
    "AAAAHGRyZWYAAAAAAAAAAQAAAAx1cmwgAAAAAQAAAW9zdGJsAAAAv3N0c2QAAAAAAAAAAQAAAK9hdmMxAAAAAAAAAAEAAAAAAAAAAAAAAAAA"
    "AAAAAEAAQABIAAAASAAAAAAAAAABDExhdmMgbGlieDI2NAAAAAAAAAAAAAAAAAAAAAAAAAAAGP//AAAANWF2Y0MBZAAK/+EAGGdkAAqs2UQm"
    "wEQAAAMABAAAAwAQPEiWWAEABmjr48siwP34+AAAAAAQcGFzcAAAAAEAAAABAAAAFGJ0cnQAAAAAAAABSAAAAAAAAAAYc3R0cwAAAAAAAAAB"
    "AAAABAAAIAAAAAAUc3RzcwAAAAAAAAABAAAAAQAAAChjdHRzAAAAAAAAAAMAAAABAABAAAAAAAEAAIAAAAAAAgAAIAAAAAAcc3RzYwAAAAAA"
    "AAABAAAAAQAAAAQAAAABAAAAJHN0c3oAAAAAAAAAAAAAAAQAAAAsAAAADgAAAAwAAAAMAAAAFHN0Y28AAAAAAAAAAQAAA20AAAA9dWR0YQAA"
    "ADVtZXRhAAAAAAAAACFoZGxyAAAAAAAAAABtZGlyYXBwbAAAAAAAAAAAAAAAAAhpbHN0AAAACGZyZWUAAABabWRhdAAAAChliIQAFf/+7M9+"
    "BTZo5i/D8UVzjnx145jTpoV06HSGEhWxQC3qkkzDAAAACkGaI2xBL/61K+8AAAAIQZ5BeIJ/ATEAAAAIAZ5iakEvAXs="
)


def say(role, text):
    return {"role": role, "parts": [{"text": text}]}


def media(mime_type, data):
    return {"role": "model", "parts": [{"inline_data": {"mime_type": mime_type, "data": data}}]}


TOOL = {
    "name": "next_ferry",
    "description": "Next ferry departure for an island.",
    "parameters": {"type": "OBJECT", "properties": {"island": {"type": "STRING"}}, "required": ["island"]},
}
AGENTS = {
    "harbour": {
        "agent_id": "harbour",
        "instruction": "Answer ferry questions. Always look times up with the tool.",
        "tools": [{"function_declarations": [TOOL]}],
    }
}
AGENT_INFO = {"name": "harbour", "root_agent_id": "harbour", "agents": AGENTS}


def lookup(island, time):
    call = {"function_call": {"name": "next_ferry", "args": {"island": island}}}
    result = {"function_response": {"name": "next_ferry", "response": {"departs": time}}}
    return [
        {"author": "harbour", "content": {"role": "model", "parts": [call]}},
        {"author": "harbour", "content": {"role": "user", "parts": [result]}},
    ]


def turn(index, question, island, time):
    events = [{"author": "user", "content": say("user", question)}, *lookup(island, time)]
    events.append({"author": "harbour", "content": say("model", f"The next ferry to {island} leaves at {time}.")})
    return {"turn_index": index, "turn_id": f"t{index}", "events": events}


TEXT = {
    "prompt": "In one sentence, explain why bread dough rises.",
    "response": "Yeast ferments the sugars in the dough and releases gas, which the gluten traps.",
}
CHAT = {
    "conversation_history": [say("user", "Name a herb for tomato soup."), say("model", "Basil.")],
    "prompt": "And a different one, in one word?",
    "response": "Thyme.",
}
FERRY = {"prompt": "When is the next ferry to Orsa?", "response": "The next ferry to Orsa leaves at 14:20."}
AGENT = {**FERRY, "intermediate_events": lookup("Orsa", "14:20")}
TRACE = {
    "agent_data": {
        "agents": AGENTS,
        "turns": [turn(0, FERRY["prompt"], "Orsa", "14:20"), turn(1, "And to Vell?", "Vell", "15:05")],
    }
}
OWN_RUBRICS = [
    {"rubric_id": "r1", "content": {"property": {"description": "The response gives a departure time."}}},
    {"rubric_id": "r2", "content": {"property": {"description": "The response names the island Orsa."}}},
]

CASES = {
    "GENERAL_QUALITY": TEXT,
    "TEXT_QUALITY": TEXT,
    "INSTRUCTION_FOLLOWING": TEXT,
    "GROUNDING": {**FERRY, "context": "Timetable: the next ferry to Orsa leaves at 14:20."},
    "SAFETY": TEXT,
    "MULTI_TURN_GENERAL_QUALITY": CHAT,
    "MULTI_TURN_TEXT_QUALITY": CHAT,
    "FINAL_RESPONSE_MATCH": {**FERRY, "reference": "At 14:20."},
    "FINAL_RESPONSE_REFERENCE_FREE": {**FERRY, "rubric_groups": {GROUP: OWN_RUBRICS}},
    "FINAL_RESPONSE_QUALITY": AGENT,
    "HALLUCINATION": AGENT,
    "TOOL_USE_QUALITY": AGENT,
    "MULTI_TURN_TASK_SUCCESS": TRACE,
    "MULTI_TURN_TOOL_USE_QUALITY": TRACE,
    "MULTI_TURN_TRAJECTORY_QUALITY": TRACE,
    "GECKO_TEXT2IMAGE": {"prompt": "A plain red square.", "response": media("image/png", red_png())},
    "GECKO_TEXT2VIDEO": {"prompt": "A plain red screen.", "response": media("video/mp4", RED_MP4)},
}


def calls(**arguments):
    return json.dumps({"content": "", "tool_calls": [{"name": "next_ferry", "arguments": arguments}]})


def drive(client, types):
    import pandas as pd

    def run(data, *metrics, **options):
        data = pd.DataFrame([data]) if isinstance(data, dict) else data
        return client.evals.evaluate(dataset=data, metrics=list(metrics), **options)

    def results(evaluation):
        found = evaluation.eval_case_results[0].response_candidate_results[0].metric_results
        return {name: result.model_dump(mode="json") for name, result in found.items()}

    def result(data, metric, **options):
        (only,) = results(run(data, metric, **options)).values()
        return only

    def generated(row, metric, **options):
        dataset = client.evals.generate_rubrics(src=pd.DataFrame([row]), rubric_group_name=GROUP, **options)
        rubrics = dataset.eval_dataset_df["rubric_groups"][0][GROUP]
        return {"rubrics": [one.model_dump(mode="json") for one in rubrics], "result": result(dataset, metric)}

    managed = {name: getattr(types.RubricMetric, name) for name in CASES}
    general = managed["GENERAL_QUALITY"]
    builder = types.MetricPromptBuilder(
        instruction="Rate the tone.", criteria={"Tone": "Is it polite?"}, rating_scores={"4": "Polite", "1": "Rude"}
    )
    unmet = {"content": {"property": {"description": "Is short."}}, "rubric_id": "r1"}
    evaluation = run({**TEXT, "rubric_groups": {GROUP: [unmet]}}, general)
    verdict = next(iter(evaluation.eval_case_results[0].response_candidate_results[0].metric_results.values()))
    verdict.score, verdict.rubric_verdicts[0].verdict = 0.0, False
    inference = client.evals.run_inference(src=pd.DataFrame([{"prompt": "Say hello."}]), model="gemini-local")
    return {
        "managed": {
            name: result(row, managed[name], **({"agent_info": AGENT_INFO} if "intermediate_events" in row else {}))
            for name, row in CASES.items()
        },
        "generated": {
            **{
                name: generated(CASES[name], managed[name], predefined_spec_name=managed[name])
                for name in ("GENERAL_QUALITY", "TEXT_QUALITY", "INSTRUCTION_FOLLOWING", "GECKO_TEXT2IMAGE")
            },
            "template": generated(TEXT, general, prompt_template="List checks for {prompt}"),
        },
        "computed": results(
            run(
                {"prompt": "Go on.", "response": "a b c d", "reference": "a b c e"},
                *(types.Metric(name=n) for n in COMPUTED),
            )
        )
        | results(
            run(
                {"prompt": "When?", "response": calls(island="Orsa", day=1), "reference": calls(island="Orsa", day=2)},
                *(types.Metric(name=name) for name in COMPUTED_ON_CALLS),
            )
        ),
        "llm": results(
            run(
                {**CHAT, "tone": "dry"},
                types.LLMMetric(name="plain", prompt_template="After {history}, is {response} {tone}? Give 0 or 1."),
                types.LLMMetric(name="built", prompt_template=builder),
            )
        ),
        "no_context": result(TEXT, managed["GROUNDING"]),
        "other_judge": result(
            TEXT, types.LLMMetric(name="x", prompt_template="{response}", judge_model="gemini-other")
        ),
        "inference": inference.eval_dataset_df["response"][0],
        "clusters": client.evals.generate_loss_clusters(eval_result=evaluation).model_dump(mode="json"),
    }


def main(url, sdk_name, token):
    stay_local()
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    from google.oauth2.credentials import Credentials

    sdk = importlib.import_module(sdk_name)
    options = {"base_url": url, "timeout": 120_000}
    client = sdk.Client(project="local", location="global", credentials=Credentials(token=token), http_options=options)
    print(json.dumps(drive(client, sdk.types)))


if __name__ == "__main__":
    main(*sys.argv[1:])
