"""Exact checks against the IFEval checkers' verdict on each constraint. Needs no judge."""

from collections import Counter
from pathlib import Path

import click

from benchmarks.accuracy.sets import SETS, read_rows
from rubricate.core.case import Case
from rubricate.core.conversation import Conversation, Step, Turn
from rubricate.metrics.checks import describe_check, run_check


def check(kind, **arguments):
    return {"kind": kind, **arguments}


def limit(relation, count):
    return {"min": count} if relation in ("at least", "au moins") else {"max": count - 1}


def exactly(count):
    return {"min": count, "max": count}


# From a constraint's name and arguments to the checks that must all pass.
CHECKS = {
    "capital_word_frequency": lambda a: [
        check("capital_words", **limit(a["capital_relation"], a["capital_frequency"]))
    ],
    "english_capital": lambda a: [check("uppercase")],
    "french_capital": lambda a: [check("uppercase")],
    "english_lowercase": lambda a: [check("lowercase")],
    "french_lowercase": lambda a: [check("lowercase")],
    "repeat_prompt": lambda a: [check("starts_with", text=a["prompt_to_repeat"])],
    "two_responses": lambda a: [check("paragraphs", separator="******", **exactly(2))],
    "number_placeholders": lambda a: [check("placeholders", min=a["num_placeholders"])],
    "json_format": lambda a: [check("json", allow_fence=True)],
    "multiple_sections": lambda a: [check("sections", marker=a["section_spliter"], min=a["num_sections"])],
    "number_bullet_lists": lambda a: [check("bullets", **exactly(a["num_bullets"]))],
    "number_highlighted_sections": lambda a: [check("highlights", min=a["num_highlights"])],
    "existence": lambda a: [check("contains", text=a["keywords"])],
    "forbidden_words": lambda a: [check("excludes", text=a["forbidden_words"])],
    "frequency": lambda a: [check("occurrences", text=a["keyword"], **limit(a["relation"], a["frequency"]))],
    "letter_frequency": lambda a: [check("letter", text=a["letter"], **limit(a["let_relation"], a["let_frequency"]))],
    "response_language": lambda a: [check("language", text=a["language"])],
    "nth_paragraph_first_word": lambda a: [
        check("paragraphs", **exactly(a["num_paragraphs"])),
        check("starts_with", text=a["first_word"], paragraph=a["nth_paragraph"]),
    ],
    "number_paragraphs": lambda a: [check("paragraphs", separator="***", **exactly(a["num_paragraphs"]))],
    "number_sentences": lambda a: [check("sentences", **limit(a["relation"], a["num_sentences"]))],
    "number_words": lambda a: [check("words", **limit(a["relation"], a["num_words"]))],
    "no_comma": lambda a: [check("no_punctuation", text=",")],
    "end_checker": lambda a: [check("ends_with", text=a["end_phrase"])],
    "quotation": lambda a: [check("quoted")],
    "no_digits": lambda a: [check("no_digits")],
    "no_accents": lambda a: [check("no_accents")],
    "ethel_or_cedilla": lambda a: [check("letter", text=a["forbidden_char"], max=0)],
}


def outcome(row, constraint):
    to_checks = CHECKS.get(constraint["constraint"].rpartition(":")[2])
    if to_checks is None:
        return "no such kind"
    case = Case(Conversation((Turn(row["prompt"], (Step(row["response"]),)),)))
    results = {describe_check(one): run_check(one, case) for one in to_checks(constraint["args"])}
    verdicts = {result.passed for result in results.values()}
    if None in verdicts and False not in verdicts:
        return "in doubt"
    if all(verdicts) == constraint["label"]:
        return "same verdict"
    click.echo(f"{row['id']}: label {constraint['label']}; {results}", err=True)
    return "different"


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder):
    for name in ("ifeval", "ifeval_fr"):
        rows = read_rows(folder / f"{name}.jsonl", SETS[name])
        outcomes = Counter(outcome(row, constraint) for row in rows for constraint in row["constraint_labels"])
        click.echo(f"{name}: {outcomes.total()} constraints; " + ", ".join(f"{n} {o}" for o, n in outcomes.items()))


if __name__ == "__main__":
    main()
