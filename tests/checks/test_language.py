"""Language detection, as the `language` check and the built-in judge use it."""

import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rubricate.core.case import Case
from rubricate.core.conversation import Conversation, Step, Turn
from rubricate.judges.providers.local.builtin.words import is_foreign
from rubricate.metrics.checks import run_check
from rubricate.metrics.checks.writer import check_from_writer

ENGLISH = "The shop opens at nine and it is closed on Sundays. "
FRENCH = "Le magasin ouvre à neuf heures et il est fermé le dimanche. "
ZULU = "Isitolo sivula ngehora lesishiyagalolunye ekuseni futhi sivaliwe ngeSonto njalo ngesonto."


def passes(response, language):
    case = Case(Conversation((Turn("Write.", (Step(response),)),)))
    return run_check({"kind": "language", "text": language}, case).passed


@pytest.mark.parametrize(
    ("response", "language", "passed"),
    [
        (FRENCH.upper(), "fr", True),
        (f"{FRENCH}\n```\n{ENGLISH * 9}\n```", "fr", True),
        (FRENCH * 2 + ENGLISH * 2, "fr", None),
        (FRENCH * 2 + ENGLISH * 2, "en", None),
        (ENGLISH * 2 + FRENCH * 40, "en", False),
        ("無法開啟檔案，請確認目錄名稱及存取權限設定。", "zh-TW", True),
        ("この店は九時に開店し、日曜日は休みです。", "ja", True),
        ("この店は九時に開店し、日曜日は休みです。", "zh", False),
        ("Toko itu buka pukul sembilan dan tutup pada hari Minggu.", "ms", None),
        (ZULU, "en", None),
        ("1234567890 " * 9, "en", None),
    ],
)
def test_the_check_decides_only_when_sure(response, language, passed):
    assert passes(response, language) is passed


def test_a_generated_check_of_an_unknown_language_is_left_to_the_judge():
    assert check_from_writer({"kind": "language", "text": ["zu"]}, "Answer in Zulu.") is None


@pytest.mark.parametrize(
    "text", [FRENCH, ZULU, "Der Laden ist geschlossen.", "La tienda está cerrada.", "店は休みです"]
)
def test_other_languages_are_foreign(text):
    assert is_foreign(text)


@pytest.mark.parametrize(
    "text",
    [ENGLISH, "Returns are free.", "Warm regards", "Jean-Luc Godard", "30 days", "No.", ""],
)
def test_short_english_and_names_are_not(text):
    assert not is_foreign(text)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.text(st.characters(exclude_categories=()), max_size=80))
def test_stray_characters_do_not_hide_the_language(noise):
    assert passes(FRENCH * 20 + noise, "fr") is not False
    assert not is_foreign(ENGLISH * 20 + noise)


def test_detection_uses_no_network():
    script = f"""
import sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and sys.exit(event))
from rubricate.core.language import language_odds
assert next(iter(language_odds({FRENCH!a}))) == "fr"
"""
    subprocess.run([sys.executable, "-c", script], check=True)
