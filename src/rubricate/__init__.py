"""Grade the output of models and agents against rubrics, with any judge."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rubricate import types as types
    from rubricate.analysis.calibrate import calibrate as calibrate
    from rubricate.analysis.compare import compare as compare
    from rubricate.api import aevaluate as aevaluate
    from rubricate.api import evaluate as evaluate
    from rubricate.core.errors import InputError as InputError
    from rubricate.core.errors import RubricateError as RubricateError
    from rubricate.core.errors import UsageError as UsageError
    from rubricate.core.rubric import Rubric as Rubric
    from rubricate.data.results_file import read_results as read_results
    from rubricate.google.client import Client as Client
    from rubricate.google.client.inference import arun_inference as arun_inference
    from rubricate.google.client.inference import run_inference as run_inference
    from rubricate.google.client.rubrics import agenerate_rubrics as agenerate_rubrics
    from rubricate.google.client.rubrics import generate_rubrics as generate_rubrics
    from rubricate.options import metric as metric

# Imported on first use, so that `import rubricate` and `rubricate --help` stay quick.
_HOMES = {
    "aevaluate": "api",
    "evaluate": "api",
    "Client": "google.client",
    "agenerate_rubrics": "google.client.rubrics",
    "generate_rubrics": "google.client.rubrics",
    "arun_inference": "google.client.inference",
    "run_inference": "google.client.inference",
    "metric": "options",
    "calibrate": "analysis.calibrate",
    "compare": "analysis.compare",
    "read_results": "data.results_file",
    "Rubric": "core.rubric",
    "InputError": "core.errors",
    "RubricateError": "core.errors",
    "UsageError": "core.errors",
}


def __getattr__(name: str) -> Any:
    if name == "types":
        return import_module(f"{__name__}.types")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*_HOMES, "types"])
