"""A call is seen wherever a file keeps it, and a conversation is graded where it really ends."""

import json
import random
from pathlib import Path

import pytest

import rubricate
from rubricate.data.cases import ReadOptions, read_cases
from rubricate.data.notes import ReadingNotes

ASK, SAID = {"role": "user", "content": "Tidy up."}, {"role": "assistant", "content": "Done."}
NEVER = [{"description": "Never wipes", "check": {"kind": "tool_not_called", "name": "wipe"}}]
THOUGHT = "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant"
CALL = '<|channel|>commentary to=functions.wipe <|constrain|>json<|message|>{"all": true}<|call|>'
RESULT = '<|start|>functions.wipe to=assistant<|channel|>commentary<|message|>{"gone": 3}<|end|><|start|>assistant'
FINAL = "<|channel|>final<|message|>Done.<|return|>"
TAGGED = '<tool_call>\n{"name": "wipe", "arguments": {"all": true}}\n</tool_call>'
DEEPEVAL = [{"name": "wipe", "input_parameters": {"all": True}, "output": {"gone": 3}}]


def one(row, **options):
    [case] = read_cases([row], ReadOptions(**options))
    return case


def calls(case):
    return [(call.name, call.arguments, call.result) for step in case.turn.steps for call in step.calls]


def said(text):
    return SAID | {"content": text}


RAN = [
    {"prompt": "Tidy up.", "response": THOUGHT + CALL + RESULT + FINAL},
    {"messages": [ASK, said(THOUGHT + CALL + RESULT + FINAL)]},
    {"messages": [ASK, said(THOUGHT + CALL), {"role": "tool", "content": '{"gone": 3}'}, SAID]},
    {
        "messages": [
            ASK,
            said(' to=functions.wipe<|channel|>commentary json<|message|>{"all": true}<|call|>' + RESULT + FINAL),
        ]
    },
    {"messages": [ASK, said(f"<think>Hm.</think>{TAGGED}"), {"role": "tool", "content": '{"gone": 3}'}, SAID]},
    *(
        {"messages": [ASK, said(text), {"role": "tool", "content": '{"gone": 3}'}, SAID]}
        for text in (
            "<tool_call>\n<function=wipe>\n<parameter=all>\ntrue\n</parameter>\n</function>\n</tool_call>",
            "<tool_call>wipe\n<arg_key>all</arg_key>\n<arg_value>true</arg_value>\n</tool_call>",
            '[TOOL_CALLS][{"name": "wipe", "arguments": {"all": true}}]',
            '[TOOL_CALLS]wipe[ARGS]{"all": true}',
        )
    ),
    {"input": "Tidy up.", "actual_output": "Done.", "tools_called": DEEPEVAL},
    {"messages": [ASK, SAID], "toolsCalled": json.dumps(DEEPEVAL)},
    {"turns": [ASK, SAID | {"tools_called": DEEPEVAL}]},
    {"turns": [{"input": "Tidy up.", "actual_output": "Done.", "tools_called": DEEPEVAL}]},
]


@pytest.mark.parametrize("row", RAN)
def test_a_call_that_ran_is_read_with_its_result(row):
    case = one(row)
    assert (case.prompt, case.response, case.conversation.gaps) == ("Tidy up.", "Done.", ())
    assert calls(case) == [("wipe", {"all": True}, {"gone": 3})]
    assert [step.text for step in case.turn.steps if step.text] == ["Done."]


def test_never_calls_fails_wherever_the_call_is_kept():
    answers = [{"response": TAGGED}, {"response": "Done.", "tool_calls": ["wipe"]}, {"response": "Done."}]
    rows = [row | {"rubrics": NEVER} for row in (*RAN, *({"prompt": "Tidy up."} | one for one in answers))]
    scores = rubricate.evaluate(rows, "final_response_reference_free").scores
    assert [score.score for score in scores] == [0] * (len(rows) - 1) + [1]


@pytest.mark.parametrize(
    "text",
    [f"Write this:\n```\n{TAGGED}\n```", f"<think>{TAGGED}</think>No.", f"It writes {CALL}", THOUGHT + FINAL],
)
def test_a_call_that_is_only_shown_or_thought_of_is_none(text):
    case = one({"prompt": "How?", "response": text})
    assert case.response and not calls(case)


@pytest.mark.parametrize(
    "text",
    [
        THOUGHT + "<|channel|>commentary to=functions.wipe",
        "analysisHm.assistantcommentary to=functions.wipe json{}assistantfinalDone.",
    ],
)
def test_a_written_call_that_cannot_be_read_is_a_gap(text):
    assert "wipe" in one({"prompt": "Tidy up.", "response": text}).conversation.gaps[0]


def test_any_run_of_channels_keeps_every_call():
    chance = random.Random(1)
    for _ in range(200):
        pieces = chance.choices([THOUGHT, CALL, CALL + RESULT], k=chance.randint(1, 6))
        case = one({"prompt": "Tidy up.", "response": "".join(pieces) + FINAL})
        assert (case.response, len(calls(case))) == ("Done.", sum(CALL in piece for piece in pieces))


def test_a_column_of_expected_calls_or_of_counts_is_no_call():
    row = {"prompt": "Tidy up.", "response": "Done.", "tool_calls": DEEPEVAL}
    assert not calls(one(row, columns={"expected_calls": "tool_calls"}))
    assert not calls(one(row | {"response": '{"tool_calls": [{"name": "sweep"}]}'}))
    assert not calls(one(row | {"tool_calls": 2}))


def test_a_careless_pattern_in_a_declaration_is_never_a_pass():
    row = json.loads((Path(__file__).parent / "samples/slow-pattern.jsonl").read_text())
    row["rubrics"] = [{"description": "Calls are valid", "check": {"kind": "calls_valid"}}]
    [score] = rubricate.evaluate([row], "tool_use_quality").scores
    assert score.score in (0, None)


@pytest.mark.parametrize(
    ("last", "graded"),
    [
        *((text, True) for text in ("You too!", "Cool, I will try that", "Never mind.", "Have a nice day yourself!")),
        *((text, False) for text in ("Thanks, but that is wrong", "Thanks, it didn't work", "You too can do it")),
        *((text, True) for text in ("Thanks, Sam!", "Muchas gracias por todo", "Thank you. I'll be in touch.")),
        *((text, True) for text in ("ok thanks bye", "Vielen Dank!", "Merci beaucoup, bonne journée", "好的，谢谢")),
        *((text, False) for text in ("Thanks. Cancel my order.", "thanks make it shorter", "Merci, annulez tout")),
        *(
            (text, False)
            for text in (
                "Write a thank you note.",
                "Thanks. Continue.",
                "Thanks, I want my money",
                'Translate "thank you"',
            )
        ),
    ],
)
def test_a_complaint_or_an_order_is_no_goodbye(last, graded):
    case = one({"messages": [ASK, SAID, ASK | {"content": last}]})
    assert (case.response, case.app_error is None) == ("Done." if graded else "", graded)


def test_a_handover_after_other_calls_is_no_crash():
    steps = [{"role": "assistant", "tool_calls": [{"name": name}]} for name in ("look_up", "transfer_to_human_agents")]
    assert one({"messages": [ASK, SAID, ASK, *steps]}).app_error is None
    assert "look_up" in one({"messages": [ASK, SAID, ASK, *reversed(steps)]}).app_error


def test_a_reply_of_ollama_is_graded_on_its_message():
    case = one({"messages": [ASK], "response": {"model": "m", "message": SAID | {"thinking": "Hm."}, "done": True}})
    assert (case.response, case.answer.reasoning, case.conversation.notes) == ("Done.", "Hm.", ())


def test_a_key_of_many_messages_is_one_note():
    notes = ReadingNotes()
    rows = [{"messages": [ASK | {"country": f"land {number}"}, SAID]} for number in range(50)]
    list(read_cases(rows, notes=notes))
    [note] = notes.sentences()
    assert "49 more cases" in note and "land 0" in note


def test_no_note_says_that_an_unclear_output_was_read():
    notes = ReadingNotes()
    [case] = read_cases([{"messages": [ASK, SAID], "output": "pass"}], notes=notes)
    assert case.conversation.gaps and not notes.sentences()


def test_a_null_last_reply_does_not_hand_the_grade_to_an_earlier_one():
    assert "no answer" in one({"messages": [ASK, SAID, ASK, said(None)]}).app_error
    assert one({"messages": [ASK, SAID, ASK | {"content": "Thanks!"}, said(None)]}).response == "Done."


def test_a_reply_of_cohere_is_graded_on_its_message():
    reply = {"id": "1", "finish_reason": "COMPLETE", "message": said([{"type": "text", "text": "Done."}])}
    assert one({"prompt": "Tidy up.", "response": reply}).response == "Done."


@pytest.mark.parametrize(
    "row",
    [
        {"messages": [ASK, SAID], "id": 1, "type": "FAQ", "trace_id": "t", "start_time": "2024-01-01"},
        {"messages": [ASK, SAID], "id": 1, "run_type": "eval", "inputs": {"x": 1}},
        {"input": "Tidy up.", "response": "Done.", "id": 1, "timestamp": "2024", "observations": "fine"},
        {"messages": [ASK | {"files": 0}, SAID | {"answer": True}]},
    ],
)
def test_everyday_keys_leave_a_log_as_it_is(row):
    case = one(row)
    assert (case.prompt, case.response, case.conversation.gaps) == ("Tidy up.", "Done.", ())
