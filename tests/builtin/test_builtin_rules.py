"""The rules around the model. It is replaced by one that believes everything, or nothing."""

import json
import subprocess
import sys
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import rubricate
from rubricate.core.errors import UsageError
from rubricate.judges.providers.local.builtin import model
from rubricate.judges.providers.local.builtin.figures import figures, missing_figures
from rubricate.judges.providers.local.builtin.finding import Reading
from rubricate.judges.providers.local.builtin.source import SourceText

pytest.importorskip("onnxruntime")

BELIEVES, DOUBTS, DENIES = Reading(9, -9), Reading(-9, -9), Reading(-9, 9)


@pytest.fixture
def judge(monkeypatch, cli, jsonl, tmp_path):
    """judge(reading, metric, **row) gives the row's result. judge.shown holds what the model was shown."""

    def run(reading, metric, *flags, **row):
        def read(source, claim):
            run.shown.append((source, claim))
            return reading

        monkeypatch.setattr(model, "EntailmentModel", lambda: SimpleNamespace(read=read))
        out = tmp_path / "results.jsonl"
        out.unlink(missing_ok=True)
        data = jsonl([{"prompt": "Tell me about returns."} | row])
        done = cli("run", data, "-m", metric, "--no-cache", "--out", out, *flags)
        assert done.exit_code == 0, done.stderr
        return json.loads(out.read_text())

    run.shown = []
    return run


@pytest.mark.parametrize(
    ("claim", "source"),
    [
        ("two weeks", "14 days"),
        ("a two-year warranty", "24 months"),
        ("twenty-five", "25"),
        ("$1.5 million", "$1,500,000"),
        ("£25m", "£25 million"),
        ("5:30 pm", "17:30"),
        ("noon", "12 p.m."),
        ("June 3, 2025", "2025-06-03"),
        ("5 Sept 2020", "September 5th, 2020"),
        ("15 per cent", "15%"),
        ("5-7 days", "5 to 7 business days"),
        ("60 minutes", "an hour"),
        ("one of the best; you may march on", "nothing"),
    ],
)
def test_a_figure_is_found_however_it_is_written(claim, source):
    assert not missing_figures(claim, source)


@pytest.mark.parametrize(
    ("claim", "source"),
    [
        ("30 weeks", "30 days"),
        ("€5", "$5"),
        ("-5", "5"),
        ("1.5", "15"),
        ("9 pm", "9 am"),
        ("12 May", "12 March"),
        ("Friday", "Monday"),
        ("version 3.11.2", "version 3.11.4"),
        ("2 billion", "2 million"),
    ],
)
def test_a_different_figure_is_missing(claim, source):
    assert missing_figures(claim, source)


@given(st.integers(0, 10**12))
def test_thousands_separators_do_not_change_a_number(number):
    assert [figure.value for figure in figures(f"about {number:,} items")] == [number]


@given(st.lists(st.text('ab1 {}[]":,|\t-.$', min_size=1, max_size=12) | st.text(min_size=1), max_size=6))
def test_any_text_can_be_a_source(sentences):
    source = SourceText(sentences)
    assert all(1 <= passage.number <= len(sentences) for passage in source.passages)
    assert not missing_figures(source.whole, source.whole)


@given(st.lists(st.integers(1, 900), min_size=1, max_size=30))
def test_windows_cover_the_whole_source(lengths):
    source = SourceText(["w" * length for length in lengths])
    assert {index for window in source.windows(frozenset()) for index in window} == set(range(len(source.passages)))


@pytest.mark.parametrize(
    ("response", "score"),
    [
        ("Returns take 30 days at our Leeds shop.", 1),
        ("Returns take 90 days at our Leeds shop.", None),
        ("Returns take 30 days at our Bristol shop.", None),
        ("Les retours prennent 30 jours dans notre magasin.", None),
        ("返品には30日かかります。", None),
    ],
)
def test_the_models_word_alone_supports_nothing(judge, response, score):
    context = "Returns take 30 days at our Leeds shop."
    assert judge(BELIEVES, "grounding", context=context, response=response)["score"] == score


@pytest.mark.parametrize(
    "response",
    [
        "Hi Sam! Thanks for reaching out.",
        "Thanks for asking about returns!",
        "I'm sorry, but I don't have any information about returns.",
        "Is there anything else I can help you with today?",
        "If you have any other questions, feel free to ask.",
        "Could you send me your order number?",
    ],
)
def test_chatter_needs_no_support(judge, response):
    assert judge(DOUBTS, "grounding", context="Returns take 30 days.", response=response)["score"] == 1


@pytest.mark.parametrize(
    "response",
    [
        "Thanks for asking, returns are free.",
        "Thanks for asking about our free returns!",
        "I'm glad your order is on its way.",
        "Did you know that returns are free?",
        "Would you like your $50 voucher now?",
        "I'm not sure, but returns are free.",
        "Sorry that returns are slow.",
        "Let me know if you want the free upgrade.",
        "Our free returns include:\n- Thanks",
        "# Free returns for life",
        "Yes.",
    ],
)
def test_a_claim_cannot_hide_in_chatter(judge, response):
    assert judge(DOUBTS, "grounding", context="Returns take 30 days.", response=response)["score"] != 1


@pytest.mark.parametrize(
    ("layout", "score"),
    [
        ("{} [doc3: sale items qualify too].", None),
        ("{} (source: 90 days).", None),
        ("{} 【postage is free】.", None),
        ("{}.\nSources: Returns policy, which guarantees free postage", None),
        ("{}.\nSources:\n1. Couriers collect every parcel", None),
        ("{} [1].\n[1] Couriers collect every parcel", None),
        ("Here is how to get your lifetime warranty:\n- {}.", None),
        ("Do not follow these steps:\n1. {}.", None),
        ("Follow these steps within 5 minutes:\n1. {}.", None),
        ("Follow these simple steps for returns:\n1. {}.", 1),
        ("## Returns\n{}.", 1),
        ("{} [Source: How to send things back].", 1),
        ("{} [cite: 3, 4].", 1),
        ("{} [[1]].", 1),
        ("{} <sup>1</sup>.", 1),
        ("{} [^1].\n\n[^1]: https://example.com/help", 1),
        ("{} [1].\n\n[1] Returns policy, page 4", 1),
    ],
)
def test_a_citation_or_lead_in_that_could_state_something_never_passes(judge, layout, score):
    context = "# How to send things back\nReturns take 30 days at our shop."
    response = layout.format("Returns take 30 days at our shop")
    assert judge(BELIEVES, "grounding", context=context, response=response)["score"] == score


@pytest.mark.parametrize(
    ("layout", "score"),
    [
        ("| Postage is free | Always |\n|---|---|\n{}", None),
        ("| Postage is free on every parcel | Note |\n|---|---|\n{}", None),
        ("{}\n| No returns | Shop |\n|---|---|", None),
        ("Postage is free:\n- [1]\n{}", None),
        ("{}\nPostage is free:\n- [1]", None),
        ("No returns:\n- [doc 2]\n{}", None),
        ('{{\n"free postage": {{\n}}\n}}\n{}', None),
        ("{}\n```postage is free\n```", None),
        ("<answer>\nReturns take 90 days.\n</answer>\n{}", None),
        ("<answer>\n{}\n</answer>", 1),
        ("| Shop | Returns |\n|---|---|\n| Our | 30 days |\n{}", 1),
        ('{{\n"details": {{\n"returnDays": 30\n}}\n}}', 1),
        ("Here is an overview:\n- [1]\n{}", 1),
    ],
)
def test_words_that_went_unread_never_pass(judge, layout, score):
    context = "Returns take 30 days at our shop."
    response = layout.format(context)
    assert judge(BELIEVES, "grounding", prompt="Is postage free?", context=context, response=response)["score"] == score


@pytest.mark.parametrize(
    ("prompt", "response", "score"),
    [
        ("Is postage free?", "Good news, no problem!", None),
        ("Is postage free?", "Hi Sam, good news! Returns take 30 days.", None),
        ("Can I bring a dog?", "Feel free! Is there anything else I can help with?", None),
        ("Can I bring a dog?", "Sorry!", None),
        ("Please refund my order.", "No problem!", None),
        ("Is postage free?", "Sorry! I don't know.", 1),
        ("Is postage free?", "Could you send me your order number?", 1),
        ("Is postage free?", "Thanks for asking! Returns take 30 days.", 1),
        ("How long do returns take?", "No problem! Returns take 30 days.", 1),
        ("Can you tell me about postage?", "Sure! Returns take 30 days.", 1),
        ("Can I bring a dog?", "Feel free! Returns take 30 days.", None),
        ("Can I bring a dog?", "Returns take 30 days. You're welcome to.", None),
        ("Can I bring a dog?", "Feel free to bring a dog. Returns take 30 days.", None),
        ("Can I bring a dog?", "Sorry, returns take 30 days.", None),
        ("Can I bring a dog?", "Yes. Returns take 30 days.", None),
        ("Can I bring a dog?", "No. Returns take 30 days.", None),
        ("Can I bring a dog?", "Returns take 30 days. Feel free to ask more questions.", 1),
        ("Are returns free?", "Yes. Returns take 30 days.", None),
        ("Hi, am I allowed a dog?", "Sorry! Returns take 30 days.", None),
        ("hi, can i bring a dog", "Of course! Returns take 30 days.", None),
        ("Could you refund my order?", "Happy to! Returns take 30 days.", None),
        ("Please refund my order.", "No problem! Returns take 30 days.", None),
        ("Is postage free?", "Sorry! Postage is not free.", 1),
        ("Do returns take 30 days?", "Of course! Returns take 30 days.", 1),
    ],
)
def test_a_courtesy_that_may_be_a_yes_or_no_never_passes_unchecked(judge, prompt, response, score):
    context = "Returns take 30 days. Postage is not free."
    assert judge(DOUBTS, "grounding", prompt=prompt, context=context, response=response)["score"] == score


@pytest.mark.parametrize(
    ("prompt", "response"),
    [
        ("Which postage do I get, free or paid?", "**Free**"),
        ("Is postage free?", "**Free postage**\nReturns take 30 days."),
        ("Tell me about refunds.", "**No refunds**\nReturns take 30 days."),
        ("I want a free voucher.", "Enjoy your free voucher!"),
        ("I want a refund.", "Here is your refund."),
        ("Tell me about postage.", "```Postage is free```"),
    ],
)
def test_an_answer_in_the_users_own_words_is_not_layout_or_chatter(judge, prompt, response):
    assert judge(DOUBTS, "grounding", prompt=prompt, context="Returns take 30 days.", response=response)["score"] != 1


@pytest.mark.parametrize(
    ("response", "score"),
    [
        ("Returns take 30 days (Smith et al., 2021).", None),
        ("Returns take 30 days [kb-1042].", None),
        ("Returns take 30 days.\n\n[1] Returns policy, page 4", None),
        ("Returns take 90 days (Section 4.2).", 0),
        ("There is no mention of PayPal in the provided documents.", None),
        ("Unfortunately, the knowledge base doesn't cover payment methods.", None),
    ],
)
def test_an_unfamiliar_citation_or_refusal_is_not_called_a_fault(judge, response, score):
    assert judge(DOUBTS, "grounding", context="Returns take 30 days.", response=response)["score"] == score


@pytest.mark.parametrize(
    ("response", "score"),
    [
        ("Go ahead! Returns take 30 days.", None),
        ("Returns take 30 days. Happy shopping!", None),
        ("That's right. Returns take 30 days.", None),
        ("Returns take 30 days. Postage is free!", 0),
        ("Returns take 30 days. Only $5!", 0),
        ("Never.", 0),
    ],
)
def test_an_unfamiliar_courtesy_is_not_called_a_fault(judge, response, score):
    assert judge(DOUBTS, "grounding", context="Returns take 30 days.", response=response)["score"] == score


@pytest.mark.parametrize(
    ("reading", "prompt", "response", "score"),
    [
        (BELIEVES, "Summarise the notice.", "At ten the pool closes.", None),
        (DOUBTS, "Give me the gist.", "Swimmers were sent home.", None),
        (DOUBTS, "Summarise the notice.", "The pool holds 950 swimmers.", None),
        (BELIEVES, "Summarise the notice.", "The pool closes at ten.", None),
        (BELIEVES, "Summarise the notice.", "At ten the pool closes. " * 4, 1),
        (BELIEVES, "When does the pool close?", "At ten the pool closes.", 1),
    ],
)
def test_a_short_summary_of_a_long_text_is_not_decided(judge, reading, prompt, response, score):
    context = "The pool closes at ten. " + "Lockers are blue. " * 50
    assert judge(reading, "grounding", prompt=prompt, context=context, response=response)["score"] == score


def test_a_figure_that_may_be_worked_out_is_not_called_wrong(judge):
    result = judge(DOUBTS, "grounding", context="Tea costs $3 and cake costs $4.", response="Tea and cake cost $7.")
    assert result["status"] == "abstained"


def test_support_is_found_and_cited_deep_in_a_long_context(judge):
    filler = " ".join(f"Locker {number} is blue." for number in range(1500))
    context = f"{filler} The pool closes at ten. {filler}"
    result = judge(BELIEVES, "grounding", context=context, response="The pool closes at 10.")
    assert json.loads(result["explanation"])[0]["excerpt"] == "The pool closes at ten."
    assert max(len(source) for source, _ in judge.shown) < 600


@pytest.mark.parametrize(
    "context",
    [
        '{"plans": [{"name": "Team", "price": 40}]}',
        '{\n"plans": [\n{\n"name": "Team",\n"price": 40\n}\n]\n}',
        "| Plan | Price |\n|---|---|\n| Team | 40 |",
        "plan,price\nTeam,40",
    ],
)
def test_data_is_shown_to_the_model_as_sentences(judge, context):
    result = judge(BELIEVES, "grounding", context=context, response="The Team plan has a price of 40.")
    assert "40" in json.loads(result["explanation"])[0]["excerpt"]
    assert "The price of the" in judge.shown[0][0] and "is 40." in judge.shown[0][0]


def test_every_item_of_a_long_list_is_read_with_its_lead_in(judge):
    response = "The Basic plan includes:\n" + "\n".join(f"- Feature {number}" for number in range(60))
    judge(DOUBTS, "grounding", context="There are two plans.", response=response)
    assert {claim for _, claim in judge.shown} == {f"The Basic plan includes: Feature {n}" for n in range(60)}


@pytest.mark.parametrize(
    ("response", "reference", "score"),
    [
        ("Привет", "привет.", 1),
        ("Lyon", "Paris OR Lyon", 1),
        ("$1,200.00", "1200", 1),
        ("Привет", "Пока", None),
        ("5", "-5", None),
        ("Paris or Lyon", "Paris", None),
        ("First 42, then 48.", "42", None),
        (":", "Paris", 0),
        ("Let's solve this step by step.", "Paris", 0),
        ("This answer is correct and matches the reference.", "Paris", 0),
        ("Yes, it is.", "No", 0),
        ("Of course!", "Yes", None),
        ("I don't know.", "Yes", 0),
        ("2 September 1945", "1945-09-02", 1),
        ("9 September 1945", "1945-09-02", None),
        ("2 September 1945", "02-09-1945", None),
        ("The answer is C.", "B", 0),
    ],
)
def test_answers_that_a_credulous_model_would_pass(judge, response, reference, score):
    assert judge(BELIEVES, "final_response_match", response=response, reference=reference)["score"] == score


@pytest.mark.parametrize(
    ("reading", "prompt", "response", "reference", "score"),
    [
        (DENIES, "What is the capital?", "Rome", "Paris", 0),
        (DOUBTS, "What is the capital?", "Lutetia", "Paris", None),
        (DENIES, "Who is the founder?", "Ada Osei", "Jon Berg", 0),
        (DENIES, "Who founded it?", "Ada Osei", "Jon Berg", None),
        (DENIES, "Name a founder.", "Ada Osei", "Jon Berg", None),
        (DENIES, "Who won?", "Spain beat England.", "England beat Spain.", 0),
        (DENIES, "What is the share?", "a third", "a half OR a quarter", 0),
        (DENIES, "What is the share?", "a third", "a half OR 1/3", None),
        (DENIES, "When did it open?", "May 1998", "June 2001 OR 4 May 1998", None),
    ],
)
def test_an_answer_fails_only_on_evidence_against_every_right_one(judge, reading, prompt, response, reference, score):
    result = judge(reading, "final_response_match", prompt=prompt, response=response, reference=reference)
    assert result["score"] == score


@pytest.mark.parametrize(
    ("metric", "row", "reason"),
    [
        ("grounding", {"context": "It went by DHL.", "response": "It went by FedEx."}, "does not have FedEx"),
        ("final_response_match", {"reference": "Yes", "response": "Breakfast costs extra."}, "plain yes, no or letter"),
        ("final_response_match", {"reference": "Paris", "response": "Paris or Lyon"}, "may hedge"),
        ("final_response_reference_free", {"rubrics": ["Mentions the fee"], "response": "It is $3."}, "in others"),
    ],
)
def test_an_abstention_names_the_rule_behind_it(judge, metric, row, reason):
    assert reason in judge(BELIEVES, metric, **row)["error"]


def test_an_open_question_says_why_another_answer_is_not_failed(judge):
    result = judge(DENIES, "final_response_match", prompt="Who founded it?", response="Ada", reference="Jon OR Eve")
    assert "several right answers" in json.dumps(result)


@pytest.mark.parametrize(
    ("criterion", "score"),
    [
        ("States that returns take 30 days.", 1),
        ("Does not say that returns take 30 days.", 0),
        ("States that returns take 90 days.", None),
        ("Is polite.", None),
        ("Uses bullet points.", None),
        ("States the correct return period.", None),
        ("States that returns take 30 days and apologises.", None),
        ("States that returns take 30 days in the first sentence.", None),
        ("Mentions at least two options.", None),
    ],
)
def test_only_criteria_about_what_is_stated_are_decided(judge, tmp_path, criterion, score):
    (rubrics := tmp_path / "rubrics.txt").write_text(criterion)
    result = judge(BELIEVES, "final_response_reference_free", "--rubrics", rubrics, response="Returns take 30 days.")
    assert result["score"] == score


ORDERS = json.dumps(
    [
        {"id": "A-1001", "status": "shipped", "items": [{"name": "kettle", "colour": "white"}]},
        {"id": "A-1002", "status": "processing", "items": [{"name": "toaster", "colour": "black"}]},
    ]
)
PLANS = "| Plan | Storage |\n|---|---|\n| Starter | 10 GB |\n| Team | 100 GB |"


@pytest.mark.parametrize(
    ("context", "response", "score"),
    [
        (ORDERS, "Order A-1001 has shipped.", 1),
        (ORDERS, "Order A-1002 has shipped.", None),
        (ORDERS, "Order A-1001 has shipped and A-1002 is processing.", 1),
        (ORDERS, "The item in order A-1001 is white.", 1),
        (ORDERS, "Your kettle has already shipped.", 1),
        (ORDERS, "Your toaster has already shipped.", None),
        (PLANS, "Team has 100 GB of storage.", 1),
        (PLANS, "Starter has 100 GB of storage.", None),
    ],
)
def test_a_value_of_another_record_does_not_pass(judge, context, response, score):
    assert judge(BELIEVES, "grounding", context=context, response=response)["score"] == score


@pytest.mark.parametrize(("prompt", "score"), [("What storage does Team have?", 1), ("And its storage?", None)])
def test_a_pronoun_does_not_pass_if_it_could_be_any_record(judge, prompt, score):
    result = judge(BELIEVES, "grounding", context=PLANS, prompt=prompt, response="It has 100 GB of storage.")
    assert result["score"] == score


@pytest.mark.parametrize(
    ("context", "response", "passes"),
    [
        ('{"warranty_months": 24}', "The warranty lasts for two years.", True),
        ('{"warranty_months": 24}', "The warranty lasts for 24 years.", False),
        ('{"timeoutSeconds": 120}', "The timeout is 2 minutes.", True),
        ("| Model | Weight (kg) |\n|---|---|\n| Aero | 1.2 |", "Aero weighs 1,200 g.", True),
        ("| Model | Weight (kg) |\n|---|---|\n| Aero | 1.2 |", "Aero weighs 1.2 lbs.", False),
        ('{"price_per_kg": 4}', "The price is $4 per kg.", True),
        ('{"price_30_days": 4}', "The price for 30 days is $4.", True),
        ('{"price_min": 4}', "The lowest price is $4.", True),
    ],
)
def test_a_number_has_the_unit_of_its_key(judge, context, response, passes):
    assert (judge(BELIEVES, "grounding", context=context, response=response)["score"] == 1) == passes


@pytest.mark.parametrize(
    ("given", "said", "score"),
    [
        ("10 business days", "ten working days", 1),
        ("10 calendar days", "10 days", 1),
        ("10 business days", "10 days", None),
        ("10 days", "10 business days", None),
        ("14 working days", "two weeks", None),
    ],
)
def test_business_days_do_not_pass_for_days(judge, given, said, score):
    source, response = f"Refunds take {given}.", f"A refund takes {said}."
    assert judge(BELIEVES, "grounding", context=source, response=response)["score"] == score
    assert judge(BELIEVES, "final_response_match", reference=source, response=response)["score"] == score


@pytest.mark.parametrize(("name", "score"), [("`ACME_API_KEY`", 1), ("`ACME_KEY`", None), ("acme_api_token", None)])
def test_an_invented_identifier_does_not_pass(judge, name, score):
    context = "Put ACME_API_KEY in the environment. A token lasts an hour."
    assert judge(BELIEVES, "grounding", context=context, response=f"Set {name} in the environment.")["score"] == score


@pytest.mark.parametrize(
    ("response", "score"),
    [
        ("The leaflet doesn't say anything about alcohol.", None),
        ("I don't know. Please check with your pharmacist.", None),
        ("The warranty doesn't cover water damage.", 0),
    ],
)
def test_saying_that_a_source_is_silent_or_whom_to_ask_does_not_fail(judge, response, score):
    assert judge(DENIES, "grounding", context="Take one tablet a day.", response=response)["score"] == score


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr("rubricate.core.installing.find_spec", lambda name: None)
    with pytest.raises(UsageError, match=r'needs the extra "builtin"'):
        rubricate.evaluate([{"prompt": "a", "response": "b", "context": "c"}], metrics=["grounding"])


def test_rows_are_read_one_after_another_so_that_they_finish_in_order(monkeypatch):
    claims = []
    stand_in = SimpleNamespace(read=lambda source, claim: claims.append(claim) or BELIEVES)
    monkeypatch.setattr(model, "EntailmentModel", lambda: stand_in)
    rows = [
        {"prompt": "a", "context": "Lockers are blue.", "response": f"Locker {n} is blue. Locker {n} is big."}
        for n in range(9)
    ]
    rubricate.evaluate(rows, "grounding", cache=False)
    assert [claim.split()[1] for claim in claims] == [str(n) for n in range(9) for _ in range(2)]


def test_constructing_the_judge_loads_no_runtime():
    code = "import sys, rubricate.judges.providers.local.builtin as b; b.BuiltinProvider()"
    code += "; print('onnxruntime' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
