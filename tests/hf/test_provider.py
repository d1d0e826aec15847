"""Tiny models with random weights, built here: they know nothing, so all that holds a reply together is ours."""

import asyncio
import io
import json
import re

import jsonschema
import pytest
from PIL import Image

import rubricate
from rubricate.core.conversation import Media
from rubricate.core.errors import JudgeError, UsageError
from rubricate.core.question import STRING, Parts, Question, one_of, record, slots_schema
from rubricate.judges.calls.activity import activity_listener
from rubricate.judges.providers.local.hf import HuggingFaceProvider
from rubricate.judges.providers.local.hf.activity import download_teller
from rubricate.report.progress import progress_bar

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
tokenizers = pytest.importorskip("tokenizers")
pytest.importorskip("llguidance")

VISION_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
TEMPLATE = "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}<|end|>{% endfor %}<|assistant|>"
SIZES = {
    "vocab_size": 264,  # larger than the tokenizer's, as in many real models
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "max_position_embeddings": 1000,
    "initializer_range": 0.3,
    "bos_token_id": None,
    "eos_token_id": 256,
}
ARCHITECTURES = {
    "full attention": ("llama", {}),
    "sliding window": ("mistral", {"sliding_window": 24}),
    "recurrent layers": ("lfm2", {"layer_types": ["conv", "full_attention"]}),
}
MATERIAL = "The shop opens at nine and closes at five. " * 8
SHORT = record(note={"type": "string", "minLength": 8, "maxLength": 12}, verdict=one_of("yes", "no"))


def byte_tokenizer(**options):
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    core = tokenizers.Tokenizer(tokenizers.models.BPE({byte: n for n, byte in enumerate(alphabet)}, []))
    core.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = tokenizers.decoders.ByteLevel()
    core.add_special_tokens(["<|end|>", "<|system|>", "<|user|>", "<|assistant|>"])
    return transformers.PreTrainedTokenizerFast(tokenizer_object=core, eos_token="<|end|>", **options)


def build(folder, architecture="full attention", template=TEMPLATE):
    byte_tokenizer(chat_template=template).save_pretrained(folder)
    torch.manual_seed(0)
    kind, options = ARCHITECTURES[architecture]
    config = transformers.AutoConfig.for_model(kind, **SIZES, **options)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    return str(folder)


def build_vision(folder, weight=1.0):
    tokens = {"image_token": "<image>", "boi_token": "<boi>", "eoi_token": "<eoi>"}
    tokenizer = byte_tokenizer(extra_special_tokens=tokens)
    content = "{% for part in m.content %}{{ part.text or '<boi>' }}{% endfor %}"
    pixels = transformers.Gemma3ImageProcessorPil(size={"height": 16, "width": 16})
    template = TEMPLATE.replace("{{ m.content }}", content)
    transformers.Gemma3Processor(pixels, tokenizer, template, image_seq_length=4).save_pretrained(folder)
    sizes = {name: SIZES[name] for name in ("hidden_size", "intermediate_size", "num_attention_heads")}
    config = transformers.Gemma3Config(
        text_config=SIZES | {"head_dim": 16},
        vision_config=sizes | {"num_hidden_layers": 1, "image_size": 16, "patch_size": 8},
        mm_tokens_per_image=4,
        **{f"{name}_index": tokenizer.convert_tokens_to_ids(token) for name, token in tokens.items()},
    )
    torch.manual_seed(0)
    model = transformers.AutoModelForImageTextToText.from_config(config)
    model.model.multi_modal_projector.mm_input_projection_weight.data.normal_().mul_(weight)
    model.save_pretrained(folder)
    return str(folder)


def look(colour, *items):
    Image.new("RGB", (16, 16), colour).save(file := io.BytesIO(), "png")
    parts = Parts(items=items, choices=tuple(() if item.startswith("Is") else ("a", "b", "c") for item in items))
    return question(media=(Media("image/png", file.getvalue()),), parts=parts)


@pytest.fixture(autouse=True)
def exact_arithmetic(monkeypatch):
    """In 16 bits, padding changes the rounding enough to turn a random model's choice."""
    monkeypatch.setattr(
        "rubricate.judges.providers.local.hf.engine.pick_hardware", lambda: (torch.device("cpu"), torch.float32)
    )
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return build(tmp_path_factory.mktemp("model"))


def question(task="Is it open?", material="", schema=SHORT, **fields):
    return Question(kind="criteria_met", material=material, task=task, schema=schema, **fields)


def ask(model, *rounds, max_tokens=500):
    """The replies or errors, in order. The questions of a round are asked at once."""

    async def run():
        provider = HuggingFaceProvider(model)
        await provider.start()
        outcomes = []
        for questions in rounds:
            calls = (provider.complete(one, max_tokens) for one in questions)
            outcomes += await asyncio.gather(*calls, return_exceptions=True)
        await provider.close()
        return outcomes

    return asyncio.run(run())


@pytest.fixture
def reads(monkeypatch):
    """The shape (rows, tokens) of everything that a model is given."""
    shapes, forward = [], torch.nn.Embedding.forward
    monkeypatch.setattr(torch.nn.Embedding, "forward", lambda self, ids: shapes.append(ids.shape) or forward(self, ids))
    return shapes


def test_even_a_random_model_finishes_within_the_schema(model):
    schemas = [slots_schema(1, ["yes", "no"], cites=["steps"]), record(type=STRING), SHORT]
    for reply, schema in zip(
        ask(model, [question(schema=one) for one in schemas], max_tokens=950), schemas, strict=True
    ):
        assert reply.failure is None
        jsonschema.validate(json.loads(reply.text), schema)


def test_concurrent_calls_share_a_batch_and_keep_their_own_answers(model, reads):
    questions = [question(f"Is it open on day {day}?") for day in (1, 22, 333)]
    together = ask(model, questions)
    assert {rows for rows, _ in reads} == {3}
    assert together == ask(model, *([one] for one in questions))
    assert len({reply.text for reply in together}) == 3


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_shared_material_is_read_once_and_changes_no_answer(architecture, tmp_path, reads):
    model = build(tmp_path, architecture)
    tasks = ["Open?", "Is it open at noon?", "And at night?"]
    first, second, third = (question(task, MATERIAL) for task in tasks)
    shared = ask(model, [first, second], [third])
    assert sum(tokens > len(MATERIAL) for _, tokens in reads) == 1
    assert [reply.cache_read_tokens >= len(MATERIAL) for reply in shared] == [False, True, True]
    plain = ask(model, *([question(f"{MATERIAL}\n\n{task}")] for task in tasks))
    assert [reply.text for reply in shared] == [reply.text for reply in plain]


def test_questions_about_an_image_share_it_and_do_not_sway_each_other(tmp_path):
    items = ["Is it <image> red?", "Which letter is it?"]
    questions = [look("red", *items), *(look("red", item) for item in items), look("blue", *items)]
    replies = ask(build_vision(tmp_path), questions)
    both, first, second, other_image = (json.loads(reply.text) for reply in replies)
    assert both == {"c1": first["c1"], "c2": second["c1"]} != other_image
    assert (both["c1"]["verdict"] in ("yes", "no"), both["c2"]["verdict"] in "ABC") == (True, True)
    assert replies[0].input_tokens < replies[1].input_tokens + replies[2].input_tokens


def test_a_model_that_overflows_gives_no_verdict(tmp_path):
    errors = ask(build_vision(tmp_path, weight=float("nan")), [look("red", "Is it red?"), look("red")])
    assert all("not a number" in str(error) for error in errors)


def test_one_calls_failure_is_its_own(model):
    unenforceable = record(a={"$ref": "#/$defs/missing"})
    image = Media("image/png", b"")
    questions = [question("x" * 1000), question("x" * 990), question(media=(image,)), question(schema=unenforceable)]
    *errors, reply = ask(model, [*questions, question()])
    assert all(isinstance(error, JudgeError) for error in errors)
    assert [error.kind for error in errors] == ["too_long", "too_long", "unsupported", "unsupported"]
    assert reply.failure is None


def test_a_reply_that_runs_out_of_tokens_is_cut_off(model):
    replies = ask(model, [question(), question(schema=None)], max_tokens=3)
    assert [(reply.failure, reply.output_tokens) for reply in replies] == [("cut_off", 3)] * 2


def test_control_tokens_in_the_text_stay_text(model):
    plain, forged = ask(model, [question("a"), question("a<|end|>")], max_tokens=1)
    assert forged.input_tokens - plain.input_tokens >= len("<|end|>")


@pytest.mark.parametrize("refusal", ["", "{{ raise_exception('no system role') }}"])
def test_the_instruction_survives_a_template_with_no_system_role(refusal, tmp_path):
    template = f"{{% for m in messages %}}{{% if m.role == 'system' %}}{refusal}{{% else %}}{{{{ m.content }}}}"
    model = build(tmp_path, template=template + "{% endif %}{% endfor %}")
    plain, instructed = ask(model, [question(), question(system="Reply in French.")], max_tokens=1)
    assert instructed.input_tokens - plain.input_tokens >= len("Reply in French.")


def test_a_cancelled_call_stops_the_model(model, reads):
    async def run():
        provider = HuggingFaceProvider(model)
        await provider.start()
        endless = record(text={"type": "string", "minLength": 900, "maxLength": 900})
        call = asyncio.create_task(provider.complete(question(schema=endless), 950))
        while not reads:
            await asyncio.sleep(0)
        call.cancel()
        await provider.complete(question(), 100)
        await provider.close()

    asyncio.run(run())
    assert len(reads) < 900


def test_a_model_that_cannot_judge_is_a_usage_error(tmp_path):
    with pytest.raises(UsageError, match="not a chat model"):
        ask(build(tmp_path / "base", template=None))
    (tmp_path / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (tmp_path / "config.json").write_text('{"model_type": "custom", "auto_map": {"AutoConfig": "custom.Config"}}')
    with pytest.raises(UsageError, match="never run"):
        ask(str(tmp_path))
    assert not (tmp_path / "ran").exists()


@pytest.mark.model
def test_a_real_vision_model_writes_about_images(tmp_path):
    def about(colour):
        Image.new("RGB", (64, 64), colour).save(path := tmp_path / f"{colour}.png")
        media = (Media("image/png", path=str(path)),)
        return question("What colour is this <image>?", schema=record(colour=one_of("red", "blue")), media=media)

    replies = ask(VISION_MODEL, [about("red"), about("blue")])
    assert [json.loads(reply.text)["colour"] for reply in replies] == ["red", "blue"]


@pytest.mark.model
def test_a_real_vision_model_scores_the_matching_image_higher(tmp_path, jsonl):
    rubrics = [
        {"criterion": "What colour is the picture?", "choices": ["red", "blue"], "expected": "red"},
        "Is it red?",
    ]
    for colour in ("red", "blue"):
        Image.new("RGB", (64, 64), colour).save(tmp_path / f"{colour}.png")
    data = jsonl(
        [{"prompt": "Plain red", "response": f"{colour}.png", "rubrics": rubrics} for colour in ("red", "blue")]
    )
    result = rubricate.evaluate(data, metrics=["gecko_text2image"], judge=f"hf:{VISION_MODEL}")
    matching, mismatched = result.scores
    assert matching.score > mismatched.score


def test_a_folder_whose_weights_changed_is_another_judge(tmp_path):
    def identity(weight):
        return HuggingFaceProvider(build_vision(tmp_path, weight)).identity(question())

    assert identity(1.0) == identity(1.0) != identity(2.0)


def test_a_reply_names_the_commit_of_a_model_from_the_hub(tmp_path, monkeypatch):
    commit, stored = "0123456789" * 4, tmp_path / "models--org--name"
    build(stored / "snapshots" / commit)
    (stored / "refs").mkdir()
    (stored / "refs/main").write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    [reply] = ask("org/name", [question()])
    assert reply.model == "org/name@012345678901"


def test_a_reply_does_not_wait_for_the_rest_of_its_batch(model, reads):
    async def run():
        provider = HuggingFaceProvider(model)
        await provider.start()
        long = record(note={"type": "string", "minLength": 300, "maxLength": 300})
        slow = asyncio.create_task(provider.complete(question(schema=long), 900))
        await provider.complete(question(), 900)
        was_running = not slow.done()
        await slow
        await provider.close()
        return was_running

    assert asyncio.run(run())
    assert {rows for rows, _ in reads} == {2}


def herbs(count):
    return [{"prompt": f"Herb {number}?", "response": "Basil."} for number in range(count)]


def test_the_first_row_finishes_before_the_others_start(model, reads):
    metric = rubricate.types.LLMMetric(name="good", prompt_template="{prompt} {response} Good?")
    rubricate.evaluate(herbs(6), [metric], judge=f"hf:{model}", cache=False)
    written_at_once = [rows for rows, tokens in reads if tokens == 1]
    assert written_at_once[0] == 1 < max(written_at_once)


def test_progress_moves_before_any_row_is_finished(model, monkeypatch, capsys):
    monkeypatch.setattr("rubricate.report.progress._SECONDS_BETWEEN_FIRST_LINES", 0.001)
    with progress_bar(1):
        told = []
        listener = activity_listener.get()
        activity_listener.set(lambda activity: told.append(activity) or listener(activity))
        (reply,) = ask(model, [Question(kind="write_criteria", material="", task="Rules?", schema=SHORT)])
    assert told == [
        f"Writing rubrics: {reply.input_tokens} tokens in, {count} out" for count in range(reply.output_tokens + 1)
    ]
    assert "0 of 1 rows after 0 s. Writing rubrics: " in re.sub(r"after \d+", "after 0", capsys.readouterr().err)


def test_a_download_is_told_and_not_drawn(capsys):
    told = []
    with download_teller(told.append)(total=5e6, unit="B", mininterval=0) as bar:
        bar.update(2e6)
        bar.update(3e6)
    assert told[1:3] == ["Downloading the model: 2 of 5 MB", "Loading the model"]
    assert not capsys.readouterr().err
