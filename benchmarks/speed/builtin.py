"""CPU seconds that the built-in judge takes on grounding rows, beside 0.1.0.

    python -m benchmarks.speed.builtin ROWS.jsonl --rows 6

Each release grades the same rows, spread evenly over the file, in a whole process on one thread. What a run on one
short row takes is given as the start, and taken off. 0.1.0 needs the extra "local". Both models must be downloaded.
"""

import argparse
import json
import tempfile
from pathlib import Path

from huggingface_hub.constants import HF_HUB_CACHE

from benchmarks.speed.timing import RUBRICATE, machine, timed
from benchmarks.speed.trees import RELEASE, Tree

SHORT_ROW = {"prompt": "When do you open?", "context": "The shop opens at 9.", "response": "It opens at 9."}


def spent(tree, rows, file):
    file.write_text("".join(json.dumps({key: row[key] for key in SHORT_ROW}) + "\n" for row in rows))
    variables = {"PYTHONPATH": str(tree.folder / "src"), "HF_HUB_CACHE": HF_HUB_CACHE, "OMP_NUM_THREADS": "1"}
    # A run in which the judge abstains may exit with 3.
    return timed([*RUBRICATE, "run", file, "-m", "grounding", "--judge", "builtin"], variables, exits=(0, 3))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, default=6)
    options = parser.parse_args()
    lines = options.data.read_text(encoding="utf-8").splitlines()
    rows = [json.loads(line) for line in lines[:: max(1, len(lines) // options.rows)][: options.rows]]
    print(f"{machine()}\n\n| | CPU s to start | CPU s a row | Peak MB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for label, tree in (("now", Tree.working(folder / "now")), ("0.1.0", Tree.at(RELEASE, folder / "old"))):
            start, whole = (spent(tree, some, folder / "rows.jsonl") for some in ([SHORT_ROW], rows))
            each = (whole.cpu - start.cpu) / len(rows)
            print(f"| {label} | {start.cpu:.1f} | {each:.2f} | {whole.megabytes:.0f} |", flush=True)
