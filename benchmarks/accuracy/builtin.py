"""The built-in judge's agreement with people, on the half of each labelled set that it was not fitted on.

    python -m benchmarks.accuracy.builtin DATA_FOLDER --readings readings.jsonl

The cases are graded by `rubricate.evaluate`, as a user's would be. Intervals resample whole documents.
"""

import argparse
from pathlib import Path
from unittest.mock import patch

import rubricate
from benchmarks.accuracy.builtin_sets import SETS, KeptReadings, Tally, half
from benchmarks.accuracy.measures import Point, interval
from rubricate.judges.providers.local.builtin import model

METRICS = {
    "sentences_supported": "grounding",
    "answer_matches": "final_response_match",
    "criteria_met": "final_response_reference_free",
}
KINDS = {name: kind for kind, names in SETS.items() for name in names}
KINDS |= dict.fromkeys(("faithbench", "memerag_fr_de"), "sentences_supported")  # no part of these is fitted on


def verdicts(kind, cases):
    columns = (
        "prompt",
        "response",
        *{"sentences_supported": ["context"], "answer_matches": ["reference"]}.get(kind, []),
    )
    rows = [
        {column: case[column] for column in columns}
        | ({"rubrics": [case["constraint"]]} if "constraint" in case else {})
        for case in cases
    ]
    scores = rubricate.evaluate(rows, METRICS[kind], judge="builtin", cache=False).scores
    if failed := [score.error for score in scores if score.score is None and score.status != "abstained"]:
        raise SystemExit(failed[0])
    return [score.score for score in scores]


def table_row(name, cases, given):
    tally = Tally.of(given, [case["label"] for case in cases])
    decided = [Point(c["document"], c["label"], v) for c, v in zip(cases, given, strict=True) if v is not None]
    low, high = interval(lambda some: sum(p.value == p.label for p in some) / len(some), decided) if decided else (0, 0)
    right = f"{tally.right:.1%} ({low or 0:.0%}-{high or 1:.0%})" if decided else ""
    bad = [verdict for case, verdict in zip(cases, given, strict=True) if not case["label"]]
    cells = [
        name,
        len(cases),
        f"{tally.decided:.1%}",
        right,
        f"{tally.good_failed:.1%}",
        f"{bad.count(1) / len(bad):.1%}",
    ]
    return f"| {' | '.join(map(str, cells))} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--readings", type=Path, required=True, help="keeps the model's outputs between runs")
    parser.add_argument("--sets", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--fitting", action="store_true", help="report on the fitting halves instead")
    options = parser.parse_args()
    print("| Set | Cases | Decided | Right (95% interval) | Good ones failed | Bad ones passed |\n" + "|---" * 6 + "|")
    with patch.object(model, "EntailmentModel", return_value=KeptReadings(options.readings)):
        for name in options.sets:
            cases = list(half(options.folder, name, fitting=options.fitting))
            given = verdicts(KINDS[name], cases)
            print(table_row(name, cases, given), flush=True)
            for subset in sorted({case["subset"] for case in cases}) if name == "ragtruth" else ():
                part = [pair for pair in zip(cases, given, strict=True) if pair[0]["subset"] == subset]
                print(table_row(f"of which {subset}", *zip(*part, strict=True)), flush=True)
