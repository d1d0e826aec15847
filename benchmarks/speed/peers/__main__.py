"""rubricate beside other evaluation tools, on one job and one simulated judge.

    python -m benchmarks.speed.peers FOLDER [--install] [PEER...]

Each peer has a virtual environment in FOLDER, which --install makes. Every peer found there is run.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from benchmarks.speed.timing import RUBRICATE, job_command, machine, median_of, timed, write_job
from tools.simulator import Simulator

HERE = Path(__file__).parent
FEW, MANY, WALL_ROWS = 10, 510, 200

# What each one's script needs to import.
PEERS = {
    "pydantic_evals": "pydantic_evals.evaluators, pydantic_ai.models.openai",
    "phoenix": "phoenix.evals",
    "ragas": "ragas",
    "inspect": "inspect_ai",
    "deepeval": "deepeval",
}

# Telemetry, downloads and .env files are off, so that nothing is reached but the simulator.
QUIET = {
    "DEEPEVAL_TELEMETRY_OPT_OUT": "1",
    "DEEPEVAL_DISABLE_DOTENV": "1",
    "DEEPEVAL_NO_INSPECT_PROMPT": "1",
    "RAGAS_DO_NOT_TRACK": "true",
    "PYTHON_DOTENV_DISABLED": "1",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
    "LANGSMITH_TRACING": "false",
    "OPENAI_API_KEY": "placeholder",
}
GRADE = ("--text", "The submission meets the criterion.\nGRADE: C")  # inspect-ai asks for no schema


def measure(name, python, data, quick, slow):
    """One tool's figures. Each run is a new process in an empty folder, so no cache is warm."""

    def run(judge, rows):
        judge.reset()
        if name in PEERS:
            spent = timed([python, HERE / f"run_{name}.py", judge.url, data[rows]], QUIET)
            scored = int(spent.output.split()[-1])
        else:
            spent = timed([*job_command(data[rows], judge), "--out", "results.jsonl", "--json"])
            scored = json.loads(spent.output)["summary_metrics"][0]["num_cases_valid"]
        if scored != rows:
            sys.exit(f"{name} scored {scored} of {rows} rows.")
        return spent

    run(quick, FEW)  # compiles its modules
    imports = f"import {PEERS[name]}" if name in PEERS else "from rubricate import evaluate"
    few, many = (median_of(lambda rows=rows: run(quick, rows)) for rows in (FEW, MANY))
    sent = quick.stats()
    return {
        "import, s": median_of(lambda: timed([python, "-c", imports], QUIET)).cpu,
        "calls a row": sent["requests"] / MANY,
        "characters a row": sent["input_chars"] / MANY,
        "CPU a row, ms": (many.cpu - few.cpu) / (MANY - FEW) * 1000,
        f"MB at {MANY} rows": many.megabytes,
        f"{WALL_ROWS} rows, s": median_of(lambda: run(slow, WALL_ROWS)).wall,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("peers", nargs="*", metavar="PEER", help=", ".join(PEERS))
    parser.add_argument("--install", action="store_true")
    options = parser.parse_intermixed_args()
    if unknown := set(options.peers) - PEERS.keys():
        parser.error(f"there is no peer {min(unknown)}")
    pythons = {name: options.folder.absolute() / name / "bin/python" for name in options.peers or PEERS}
    for name, python in pythons.items() if options.install else ():
        venv.create(options.folder / name, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "-qr", HERE / f"requirements/{name}.txt"], check=True)
    if not (pythons := {name: python for name, python in pythons.items() if python.exists()}):
        parser.error(f"{options.folder} holds no peer. Add --install.")

    print(machine())
    figures = {}
    with (
        tempfile.TemporaryDirectory() as folder,
        Simulator(*GRADE) as quick,
        Simulator(*GRADE, "--latency-ms", 200, "--slots", 64) as slow,
    ):
        data = {rows: write_job(Path(folder), rows) for rows in (FEW, MANY, WALL_ROWS)}
        for name, python in {"rubricate": RUBRICATE[0], **pythons}.items():
            figures[name] = measure(name, python, data, quick, slow)
            if len(figures) == 1:
                show("", figures[name])
            show(name, (f"{value:,.2f}" for value in figures[name].values()))
    ours = figures.pop("rubricate")
    show("ours / best peer", (f"{ours[key] / min(peer[key] for peer in figures.values()):.3f}" for key in ours))


def show(label, cells):
    print(f"{label:<17}" + "".join(f"{cell:>18}" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
