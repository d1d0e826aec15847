import functools
import json
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rubricate.core.case import Case
from rubricate.core.conversation import Conversation, Step, Turn
from rubricate.core.errors import JudgeError
from rubricate.metrics.checks import describe_check, run_check, validate_check
from rubricate.metrics.checks.writer import WRITER_GUIDE, WRITER_SCHEMA, check_from_writer


def case(response):
    return Case(Conversation((Turn("Go on.", (Step(response),)),)), reference="42")


def run(response, kind, **arguments):
    return run_check({"kind": kind, **arguments}, case(response))


def decomposed(text):
    return unicodedata.normalize("NFD", text)


@pytest.mark.parametrize(
    ("kind", "response", "count"),
    [
        ("words", "It's a well-known fact—really.", "5"),
        ("words", "C’est l'été ! « Oui » : 3,50 €", "4"),
        ("words", decomposed("déjà été"), "2"),
        ("words", "1. See https://example.org/a/b\n- red,green", "4"),
        ("words", "我喜欢 Python。", "4"),
        ("words", "नमस्ते दुनिया", "2"),
        ("words", "ฉันชอบกินข้าวผัด", "2 to 8"),
        ("words", "", "0"),
        ("characters", decomposed(" été 👨‍👩‍👧 "), "5"),
        ("sentences", "店は九時に開きます。日曜は休みです。", "2"),
        ("sentences", "M. Roy paie 3,50 €. C'est tout.", "2"),
        ("sentences", "Open at nine", "1"),
        ("sentences", '"We open at nine. We shut at five. Do come."', "3"),
        ("sentences", "# Hours\n\n**We open at nine.**\n\n---\n```\nx = 1.\n```", "1"),
        ("sentences", "```text\nWe open at nine. We shut at five.\n```", "2"),
        ("sentences", "Dear Ann,\nWe open at nine.", "1 to 2"),
        ("paragraphs", "# Title\r\n\r\nOne.\r\n \r\n***\r\n\r\nTwo.", "2"),
        ("paragraphs", "Dear Ann,\n\nOne.\n\nTwo.\n\nYours,\nBo", "2 to 4"),
        ("lines", "one\n\ntwo\r\nthree\n", "3"),
        ("bullets", "**Bold**\n* a\n- b\n• c\n・四\n* * *\n-5 degrees", "4"),
        ("bullets", "- a\n  - nested\n- b\n1. numbered", "2 to 4"),
        ("sections", "# Title\n## A\ntext\n## B\n```sh\n# comment\n```", "2"),
        ("highlights", "* item\n*one* and **two**, snake_case_name, 2 * 3 * 4", "2"),
        ("placeholders", "[name] at [address], see [this](https://example.org)", "2"),
        ("capital_words", "I like NASA and ÉTÉ", "2 to 3"),
    ],
)
def test_counts(kind, response, count):
    assert run(response, kind, min=1).measured.endswith(f": {count}")


@pytest.mark.parametrize(
    ("response", "kind", "arguments", "passed"),
    [
        ("one two three", "words", {"min": 3, "max": 3}, True),
        ("one two three", "words", {"max": 2}, False),
        ("one two three", "words", {"min": 4}, False),
        ("ฉันชอบกินข้าวผัด", "words", {"max": 1}, False),
        ("ฉันชอบกินข้าวผัด", "words", {"max": 4}, None),
        ("ฉันชอบกินข้าวผัด", "words", {"max": 20}, True),
        ("a\n***\nb\n***\n", "paragraphs", {"separator": "***", "min": 2, "max": 2}, True),
        ("**Day 1**\nDaylight.\n## Day II\nDay trips.", "sections", {"marker": "Day", "min": 2}, True),
        ("Day 1\nRest.", "sections", {"marker": "Day", "min": 2}, False),
        ("Cat, cat; category", "occurrences", {"text": "cat", "min": 2, "max": 2}, True),
        ("Tea at ten", "letter", {"text": "t", "min": 3, "max": 3}, True),
        (decomposed("façade"), "letter", {"text": "ç", "max": 0}, False),
        ("été", "letter", {"text": "e", "max": 0}, None),
        (decomposed("Vive L’ÉTÉ"), "contains", {"text": ["l'été", "été", "vive"]}, True),
        ("STRASSE in İSTANBUL", "contains", {"text": ["Straße", "istanbul"]}, True),
        ("私はＰｙｔｈｏｎと東京が好き", "contains", {"text": ["東京", "python"]}, True),
        ("사과를 먹어요", "contains", {"text": "사과"}, True),
        ("C++ and _New\nYork_", "contains", {"text": ["c++", "new york"]}, True),
        ("red", "contains", {"text": ["red", "blue"]}, False),
        ("It costs 3.50", "contains", {"text": "50"}, False),
        ("red", "contains_any", {"text": ["red", "blue"]}, True),
        ("a saddle", "excludes", {"text": "sad"}, True),
        ("So SAD.", "excludes", {"text": "sad"}, False),
        ("No refunds", "excludes", {"text": "refund"}, None),
        ("قرأت الكتاب", "excludes", {"text": "كتاب"}, None),
        ("**Dear** Ann", "starts_with", {"text": "dear"}, True),
        ("Items", "starts_with", {"text": "It"}, False),
        ("Well, dear", "starts_with", {"text": "dear"}, False),
        ("# T\n\nOne.\n\nIt is.", "starts_with", {"text": "it", "paragraph": 2}, True),
        ("It is.", "starts_with", {"text": "it", "paragraph": 2}, False),
        ("Voilà. *D’autres besoins\u202f?*\n", "ends_with", {"text": "D'autres besoins ?"}, True),
        ("Thank you.", "ends_with", {"text": "thank you"}, True),
        ("Thank you. Bye", "ends_with", {"text": "thank you"}, False),
        ("Any questions.", "ends_with", {"text": "Any questions?"}, False),
        ("« Oui »", "quoted", {}, True),
        ('"Yes", he said', "quoted", {}, False),
        ("привет 1", "lowercase", {}, True),
        ("Été", "lowercase", {}, False),
        ("GROßE", "uppercase", {}, True),
        ("ÉTé", "uppercase", {}, False),
        ("你好", "uppercase", {}, None),
        *[(f"a{comma}b", "no_punctuation", {"text": ","}, False) for comma in ",，、،"],
        ("a. b", "no_punctuation", {"text": ","}, True),
        ("it's well-known", "no_punctuation", {}, True),
        ("你好。", "no_punctuation", {}, False),
        ("٣", "no_digits", {}, False),
        ("three", "no_digits", {}, True),
        ("façade", "no_accents", {}, True),
        ("école", "no_accents", {}, False),
        ("Le magasin ouvre à neuf heures et il est fermé le dimanche.\x00", "language", {"text": "fr-CA"}, True),
        ("The shop opens at nine and it is closed on Sundays.", "language", {"text": "French"}, False),
        ("這家商店九點開門，星期天休息，歡迎大家來參觀。", "language", {"text": "zh"}, True),
        ("החנות נפתחת בתשע בבוקר והיא סגורה בימי ראשון", "language", {"text": "he"}, True),
        ("Oui.", "language", {"text": "en"}, None),
        (' {"a": 1} ', "json", {}, True),
        ('{"a": NaN}', "json", {}, False),
        ("```json\n{}\n```", "json", {}, False),
        ("```json\n{}\n```", "json", {"allow_fence": True}, True),
        ("Here:\n```json\n{}\n```", "json", {"allow_fence": True}, False),
        ("[1]", "json", {"schema": {"items": {"$ref": "#/$defs/n"}, "$defs": {"n": {"type": "integer"}}}}, True),
        ("{}", "json", {"schema": {"required": ["total"]}}, False),
    ],
)
def test_verdicts(response, kind, arguments, passed):
    assert run(response, kind, **arguments).passed is passed
    assert describe_check({"kind": kind, **arguments})


@pytest.mark.parametrize(
    ("check", "cause"),
    [
        ({"kind": "wrods"}, "The kinds are: words, characters"),
        ({"kind": "words", "maximum": 3}, "maximum.*takes min, max"),
        ({"kind": "words", "max": "few"}, "max"),
        ({"kind": "words"}, "never fail"),
        ({"kind": "words", "min": 5, "max": 2}, "never pass"),
        ({"kind": "contains", "text": []}, "text"),
        ({"kind": "contains", "text": " "}, "text"),
        ({"kind": "letter", "text": "ab", "min": 1}, "one character"),
        ({"kind": "no_punctuation", "text": "comma"}, "marks themselves"),
        ({"kind": "language", "text": "elvish"}, "not a language"),
        ({"kind": "json", "schema": {"type": "dict"}}, "schema is not valid"),
        ({"kind": "python", "name": "total"}, "total cannot run"),
        ("words", "an object such as"),
    ],
)
def test_a_bad_check_names_its_cause(check, cause):
    with pytest.raises(ValueError, match=cause):
        validate_check(check)


def test_functions_get_the_text_and_if_they_ask_the_case():
    def limited(text, limit=3):
        return len(text) <= limit, f"{len(text)} characters"

    assert run_check(limited, case("42")).measured == "2 characters"
    assert run_check(functools.partial(limited, limit=1), case("42")).passed is False
    assert run_check(str.isdigit, case("42")).passed
    assert run_check(lambda text, row: text == row.reference, case("42")).passed
    assert run_check(lambda text, *, case=None: text == case.reference, case("42")).passed


@pytest.mark.parametrize(
    ("function", "cause"),
    [(lambda text: json.loads(text)["total"], r"KeyError\('total'\)"), (lambda text: "no", "returned 'no'")],
)
def test_a_broken_function_is_an_error_and_not_a_verdict(function, cause):
    with pytest.raises(JudgeError, match=cause) as raised:
        run_check(function, case("{}"))
    assert raised.value.kind == "check_error"


def written(kind, *text, min=-1, max=-1):
    return {"kind": kind, "text": list(text), "min": min, "max": max}


@pytest.mark.parametrize(
    ("value", "asked", "check"),
    [
        (written("words", max=999), "Under 1,000 words.", {"kind": "words", "max": 999}),
        (written("bullets", min=3, max=3), "Trois puces.", {"kind": "bullets", "min": 3, "max": 3}),
        (written("words", min=50, max=50), "Exactly 50 words.", {"kind": "words", "min": 50, "max": 50}),
        (written("excludes", "l'été"), "Sans L’ÉTÉ.", {"kind": "excludes", "text": ["l'été"]}),
        (written("paragraphs", "***", min=2), "Split with ***", {"kind": "paragraphs", "separator": "***", "min": 2}),
        (written("language", "fr"), "In French.", {"kind": "language", "text": "fr"}),
        (written("none", "x", min=1, max=1), "x", None),
        (written("words", max=200), "Be brief.", None),
        (written("words", min=300, max=300), "A 300-word essay.", None),
        (written("words", min=0, max=0), "Be brief.", None),
        (written("contains", "Paris"), "What is the capital of France?", None),
        (written("contains", "tea", min=3), "Say tea 3 times.", None),
        (written("occurrences", "a", "b", min=1), "a b", None),
        (written("tool_called"), "Call it.", None),
        (None, "", None),
    ],
)
def test_a_writers_check_must_be_borne_out_by_the_request(value, asked, check):
    assert check_from_writer(value, asked) == check


WRITER_KINDS = WRITER_SCHEMA["properties"]["kind"]["enum"]


def test_the_guide_is_short_and_covers_every_kind():
    assert len(WRITER_GUIDE) < 1600
    assert [kind for kind in WRITER_KINDS if kind not in WRITER_GUIDE] == []


@given(st.text(min_size=1, max_size=4), st.text() | st.text('#*-_`"\n .1aé字ก'))
def test_whatever_a_writer_gets_past_validation_runs_on_any_text(text, response):
    for kind in WRITER_KINDS:
        for value in (written(kind), written(kind, max=2), written(kind, text), written(kind, text, max=2)):
            if check := check_from_writer(value, text):
                assert run_check(check, case(response)).measured
