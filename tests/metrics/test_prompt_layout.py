import json
from itertools import takewhile

import pytest
from scripted import ScriptedJudge

import rubricate
from rubricate import evaluate
from rubricate.metrics.managed import MANAGED
from rubricate.metrics.templates import TEMPLATES

TEXT_METRICS = sorted({one.name for one in [*MANAGED, *TEMPLATES] if not one.name.startswith("gecko")})


def row(word):
    return {"prompt": f"{word} asked?", "response": f"{word} said.", "context": f"{word} known.", "reference": word}


def common_start(texts):
    return "".join(same[0] for same in takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False)))


def prompts(judge):
    return judge.writing + judge.judging


@pytest.mark.parametrize("name", TEXT_METRICS)
def test_rows_share_all_instructions_and_end_with_a_short_reminder(name):
    sent = []
    for word in ("Alpha", "Omega"):
        judge = ScriptedJudge()
        own = {"rubrics": ["Is kind."]} if name == "final_response_reference_free" else {}
        assert evaluate([row(word)], [name], judge=judge, **own).scores[0].status == "scored"
        sent.append(prompts(judge))
    for one, other in zip(*sent, strict=True):
        shared = common_start([one, other])
        assert len(shared) > 350
        closing = one.rsplit("\n", 1)[1]
        assert closing.startswith("End of the data.")
        assert len(closing) < 80


def test_a_custom_template_is_sent_as_it_was_written():
    judge = ScriptedJudge()
    metric = rubricate.types.LLMMetric(name="kind", prompt_template="Is it kind?\n\nBe strict.\n\nSee {response} here.")
    evaluate([row("Alpha")], [metric], judge=judge)
    assert prompts(judge)[0].startswith("Is it kind?\n\nBe strict.\n\nSee <response>\nAlpha said.\n</response> here.\n")


@pytest.mark.parametrize("name", ["grounding_v1", "hallucination"])
@pytest.mark.parametrize("count", [61, 119, 601])
def test_the_calls_on_a_long_response_share_their_schema_and_evidence(name, count):
    judge = ScriptedJudge({f"Item {count - 1} ": "unsupported"})
    response = " ".join(f"Item {number} is here." for number in range(count))
    (score,) = evaluate([row("Alpha") | {"response": response}], [name], judge=judge).scores
    assert [one.sentence for one in score.sentences] == [f"Item {number} is here." for number in range(count)]
    assert (score.score, score.sentences[-1].label) == ((count - 1) / count, "unsupported")
    assert all(schema == judge.schemas[0] for schema in judge.schemas)
    assert "Alpha known." in common_start(judge.judging)
    assert sum(prompt.count("is here.") for prompt in judge.judging) <= 2.1 * count


def test_the_writer_fills_no_field_that_it_does_not_use():
    replies = []
    judge = ScriptedJudge(reply=lambda _, answer: replies.append(answer) or answer)
    evaluate([row("Alpha")], ["general_quality"], judge=judge)
    criterion = {"source": "Alpha asked?", "description": "Answers the question.", "type": "core_task"}
    assert replies[0] == {"criteria": [criterion]}


def poor(notes):
    return [note for note in notes if "writes poor rubrics" in note]


def writing(*sources):
    return ScriptedJudge(criteria=[{"description": f"Does {n}.", "source": one} for n, one in enumerate(sources)])


ASKED = {"prompt": 'Name the  chef\'s "best" herb,\nin <prompt> tags. 用中文回答。What is 2+2?', "response": "Basil."}


@pytest.mark.parametrize(
    "source",
    [
        "NAME THE CHEF’S “BEST” HERB",
        "best herb, in",
        '"Name the chef\'s best herb."',
        "Name the … herb",
        "...best herb...",
        "Name [...] tags",
        "The user says 'name the chef's'",
        "<prompt> tags",
        "中文",
        "2 + 2",
    ],
)
def test_a_loosely_copied_quotation_counts(source):
    assert not poor(evaluate([ASKED], ["general_quality"], judge=writing(source)).notes)


@pytest.mark.parametrize("source", ["", "...", "a", "history", "true of every good reply", "Basil"])
def test_the_summary_says_when_criteria_quote_nothing(source):
    assert poor(evaluate([ASKED], ["general_quality"], judge=writing(source)).notes)


def test_it_takes_most_of_the_written_criteria():
    assert not poor(evaluate([ASKED], ["general_quality"], judge=writing("herb", "thyme")).notes)
    (note,) = poor(evaluate([ASKED], ["general_quality"], judge=writing("herb", "thyme", "sage")).notes)
    assert "67%" in note
    supplied = [{"description": "Is kind.", "source": "our handbook"}]
    assert not poor(evaluate([ASKED], ["general_quality"], judge=writing(), rubrics=supplied).notes)


def test_every_command_says_that_rubrics_are_poor(cli, simulator, jsonl, tmp_path):
    data, results = jsonl([ASKED]), tmp_path / "results.jsonl"
    judge = simulator().flags
    assert "writes poor rubrics" in cli("run", data, *judge, "--out", results).output
    assert poor(json.loads(cli("compare", results, results, "--json").stdout)["notes"])
    assert "writes poor rubrics" in cli("rubrics", data, *judge, "--out", tmp_path / "rubrics.jsonl").output
