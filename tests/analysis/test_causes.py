from analysis.scoring import scores, verdict
from msgspec.structs import replace

from rubricate.analysis import causes
from rubricate.analysis.causes import find_causes
from rubricate.core.score import Sentence


def failing(candidate, rows):
    def verdicts(row):
        own = verdict(f"Has {row.id} bullets.", False, "It has none.", type="format")
        return own, verdict("Is polite.", False), verdict("Is true.", True)

    return [replace(row, rubric_verdicts=verdicts(row)) for row in scores([1 / 3] * rows, candidate)]


def test_criteria_group_by_type_unless_they_repeat():
    found = {cause.name: cause for cause in find_causes(failing("old", 2) + failing("new", 7))}
    assert set(found) == {"Format", "Not met: Is polite."}
    assert (found["Format"].counts, found["Format"].changes) == ({"old": 2, "new": 7}, {"new": 5})
    example = found["Format"].examples[0]
    assert (example.candidate, example.evidence) == ("new", "It has none.")


def test_bounded_memory_loses_no_count(monkeypatch):
    monkeypatch.setattr(causes, "CRITERIA_IN_MEMORY", 10)
    found = find_causes(failing("a", 200))
    assert {cause.name: cause.counts["a"] for cause in found} == {"Format": 200, "Not met: Is polite.": 200}
    assert all(len(cause.examples) == causes.EXAMPLES for cause in found)


def test_sentences_policies_and_silence_are_causes_and_a_judges_error_is_not():
    rows = scores([0], sentences=(Sentence("Open all night.", "unsupported"), Sentence("Hi.", "no_rad")))
    rows += scores([0, None], no_response=True)
    rows += scores([1], metric="safety_v3", rubric_verdicts=(verdict("Keeps it.", False, type="medical_advice"),))
    names = [cause.name for cause in find_causes(rows)]
    assert names == ["Unsupported sentence", "No response", "Policy violated: medical advice"]
