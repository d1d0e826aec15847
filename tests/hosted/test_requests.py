"""What each provider sends, and what it reads from a good reply."""

import io

import pytest
from hosted.mock import ANSWER, KEY, ask, provider_at, question
from hosted.vendors import VENDORS, anthropic, gemini, ollama, openai
from PIL import Image

from rubricate.core.conversation import Media
from rubricate.core.errors import UsageError
from rubricate.core.question import STRING, record
from rubricate.judges.providers.base import Reply
from rubricate.judges.providers.hosted import hosted_provider
from rubricate.judges.providers.hosted.openai import batch_body
from rubricate.judges.providers.hosted.wire import ChatRequest


def picture():
    file = io.BytesIO()
    Image.new("RGB", (32, 32), "red").save(file, "PNG")
    return Media("image/png", data=file.getvalue())


def clip(seconds):
    import av

    file = io.BytesIO()
    with av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("mpeg4", rate=5, width=32, height=32)
        for _ in range(5 * seconds):
            container.mux(stream.encode(av.VideoFrame.from_image(Image.new("RGB", (32, 32), "red"))))
        container.mux(stream.encode())
    return Media("video/mp4", data=file.getvalue())


def test_a_call_fits_the_vendors_types(server, vendor):
    server.answer = vendor.reply(ANSWER)
    asked = question(system="SYSTEM", media=(picture(),), shares_material=True)
    assert ask(provider_at(server, vendor.kind, api_key_env="JUDGE_KEY"), asked) == Reply(
        ANSWER, *vendor.tokens, model="m"
    )
    [request] = server.requests
    vendor.check(request.json)
    assert request.path == vendor.path
    assert request.headers[vendor.key_header].removeprefix("Bearer ") == KEY
    assert vendor.schema(request.json) == asked.schema
    assert request.data.index(b"MATERIAL") < request.data.index(b"TASK")
    assert b"SYSTEM" in request.data
    assert b"iVBOR" in request.data
    assert b"null" not in request.data
    assert b"temperature" not in request.data


def test_free_text_asks_for_no_json(server, vendor):
    server.answer = vendor.reply("Hello")
    assert ask(provider_at(server, vendor.kind), question(kind="generate", schema=None)).text == "Hello"
    assert b"json" not in server.requests[0].data.lower()


def test_openai_is_told_which_prefix_to_cache(server, monkeypatch):
    monkeypatch.setattr("rubricate.judges.providers.hosted.openai.HOME", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.answer = openai.reply(ANSWER)
    for shared in (True, False):
        ask(hosted_provider("openai", "m"), question(shares_material=shared))
    shared, alone = (request.json for request in server.requests)
    openai.check(shared)
    assert ["prompt_cache_breakpoint" in part for part in shared["messages"][0]["content"]] == [True, False]
    assert alone["messages"][0]["content"] == "MATERIAL\n\nTASK"
    assert alone["prompt_cache_options"] == {"mode": "explicit"}


@pytest.mark.parametrize(("shared", "marks"), [(True, [True, False]), (False, [False])])
def test_anthropic_caches_only_shared_material(server, shared, marks):
    ask(provider_at(server, "anthropic"), question(shares_material=shared))
    assert ["cache_control" in block for block in server.requests[0].json["messages"][0]["content"]] == marks


def test_anthropic_gets_bounds_as_descriptions(server):
    schema = record(maximum={"type": "array", "items": STRING, "maxItems": 7})
    ask(provider_at(server, "anthropic"), question(schema=schema))
    sent = anthropic.schema(server.requests[0].json)
    assert sent == record(maximum={"type": "array", "items": STRING, "description": "(maxItems: 7)"})


def test_gemini_follows_the_metrics_model_with_its_filters_off(server):
    provider = provider_at(server, "gemini", None)
    ask(provider, question(judge_model="gemini-x"))
    [request] = server.requests
    assert request.path == "/v1/models/gemini-x:generateContent"
    assert [setting["threshold"] for setting in request.json["safetySettings"]] == ["OFF"] * 4
    assert provider.identity(question(judge_model="gemini-x")) != provider.identity(question())


def test_gemini_gets_a_clip_whole_and_samples_a_short_one_faster(server):
    for seconds in (2, 60):
        ask(provider_at(server, "gemini"), question(media=(clip(seconds),)))
    gemini.check(server.requests[0].json)
    short, long = (request.json["contents"][0]["parts"][0] for request in server.requests)
    assert short["inlineData"]["mimeType"] == "video/mp4"
    assert (short["videoMetadata"], long["videoMetadata"]) == ({"fps": 8}, {"fps": 1})


@pytest.mark.parametrize("kind", ["openai", "anthropic", "ollama"])
def test_others_get_a_clip_as_timestamped_frames(server, kind):
    ask(provider_at(server, kind), question(media=(clip(2),)))
    VENDORS[kind].check(server.requests[0].json)
    assert b"0.00 s" in server.requests[0].data
    assert b"video/mp4" not in server.requests[0].data


def test_only_vertex_takes_cloud_storage_uris(server):
    asked = question(media=(Media("video/mp4", uri="gs://bucket/a.mp4"), picture()))
    assert ask(provider_at(server, "gemini"), asked).kind in ("unsupported", "bad_input")
    ask(provider_at(server, "vertex"), asked)
    [request] = server.requests
    gemini.check(request.json)
    assert [next(iter(part)) for part in request.json["contents"][0]["parts"]] == ["fileData", "inlineData", "text"]


def test_ollamas_window_fits_the_prompt_and_does_not_shrink(server):
    server.answer = ollama.reply(ANSWER)
    provider = provider_at(server, "ollama")
    for material in ("short", "7" * 20_000, "short"):
        ask(provider, question(material=material))
    assert [request.json["options"]["num_ctx"] for request in server.requests] == [8192, 32768, 32768]


@pytest.mark.parametrize(
    ("kind", "ending", "path"),
    [
        ("openai", "/v1/", "/v1/chat/completions"),
        ("openai", "/v1/chat/completions", "/v1/chat/completions"),
        ("anthropic", "/gateway/v1", "/gateway/v1/messages"),
        ("gemini", "/v1beta", "/v1beta/models/m:generateContent"),
        ("ollama", "/v1", "/api/chat"),
        ("azure", "/openai/v1/", "/openai/v1/chat/completions"),
        (
            "azure",
            "/openai/deployments/other/chat/completions?api-version=2024-10-21",
            "/openai/deployments/m/chat/completions?api-version=2024-10-21",
        ),
    ],
)
def test_addresses_as_people_paste_them(server, kind, ending, path):
    ask(hosted_provider(kind, "m", base_url=server.url + ending))
    assert server.requests[0].path == path


@pytest.mark.parametrize(
    ("kind", "variable", "value", "address"),
    [
        ("ollama", "OLLAMA_HOST", "", "http://127.0.0.1:11434"),
        ("ollama", "OLLAMA_HOST", "0.0.0.0", "http://127.0.0.1:11434"),
        ("ollama", "OLLAMA_HOST", ":9000", "http://127.0.0.1:9000"),
        ("ollama", "OLLAMA_HOST", "[::1]", "http://[::1]:11434"),
        ("ollama", "OLLAMA_HOST", "https://box.example/llm", "https://box.example/llm"),
        ("vertex", "GOOGLE_CLOUD_LOCATION", "", "https://aiplatform.googleapis.com"),
        ("vertex", "GOOGLE_CLOUD_LOCATION", "eu", "https://aiplatform.eu.rep.googleapis.com"),
        ("vertex", "GOOGLE_CLOUD_LOCATION", "us-east4", "https://us-east4-aiplatform.googleapis.com"),
        ("anthropic", "ANTHROPIC_BASE_URL", "https://gate.example", "https://gate.example"),
    ],
)
def test_address_variables(monkeypatch, kind, variable, value, address):
    monkeypatch.setenv(variable, value)
    assert hosted_provider(kind, "m").identity(question()).split()[1] == address


@pytest.mark.parametrize(
    ("kind", "model", "url", "words"),
    [
        ("openai", None, None, "needs a model"),
        ("azure", "m", None, "AZURE_OPENAI_ENDPOINT"),
        ("openai", "m", "localhost:8000/v1", "must start with http"),
        ("openai", "m", "http://localhost:port", "must start with http"),
    ],
)
def test_a_bad_setting_is_named(kind, model, url, words):
    with pytest.raises(UsageError, match=words):
        hosted_provider(kind, model, base_url=url)


@pytest.mark.parametrize(
    ("fields", "marked"),
    [
        ({}, "RULES"),
        ({"shares_material": True}, "RULES\n\nMATERIAL"),
        ({"media": (picture(),)}, None),  # a prefix that starts with the row's own picture is never sent again
    ],
)
@pytest.mark.parametrize(("kind", "mark"), [("anthropic", "cache_control"), ("azure", "prompt_cache_breakpoint")])
def test_only_the_start_that_other_calls_share_is_marked_for_caching(server, kind, mark, fields, marked):
    ask(provider_at(server, kind), question(instructions="RULES", **fields))
    content = server.requests[0].json["messages"][0]["content"]
    assert "".join(part.get("text", "") for part in content) == "RULES\n\nMATERIAL\n\nTASK"
    assert [part["text"] for part in content if mark in part] == ([marked] if marked else [])


@pytest.mark.parametrize(
    ("model", "hinted"),
    [("gpt-6-luna", True), ("gpt-5.6-sol", True), ("gpt-5.5", False), ("gpt-35-turbo", False), ("qwen3", False)],
)
def test_a_batch_has_cache_hints_for_the_models_that_take_them(model, hinted):
    one, other = (batch_body(ChatRequest(model, question(instructions="RULES", material=text), 100)) for text in "AB")
    assert ("prompt_cache_options" in one, "prompt_cache_key" in one) == (hinted, hinted)
    assert one.get("prompt_cache_key") == other.get("prompt_cache_key")
