"""Grade the output of models and agents against rubrics, with any judge."""

from importlib import import_module
from typing import TYPE_CHECKING

# Each name is imported on first use, so that `import rubricate` and `rubricate --help` stay quick.
_HOMES = {
    "api": (
        "Comparisons",
        "acheck_judge",
        "aevaluate",
        "alearn",
        "ascenarios",
        "check_judge",
        "compare",
        "evaluate",
        "learn",
        "metric",
        "scenarios",
    ),
    "run.scenarios": ("ScenarioOptions", "Scenarios"),
    "result": ("EvaluationResult",),
    "run.config": ("AnswerOptions", "JudgeOptions", "LearnOptions", "MetricOptions", "ReadingOptions", "RunOptions"),
    "analysis.calibrate": ("Calibration",),
    "learning.sources": ("calibrate",),
    "learning.learn": ("Learning",),
    "learning.trial": ("Learned",),
    "analysis.causes": ("Cause",),
    "analysis.compare": ("Comparison",),
    "analysis.decision": ("Decision",),
    "analysis.gates": ("GateResult",),
    "analysis.judge_fitness": ("JudgeCheck",),
    "analysis.means": ("Summary",),
    "metrics.metric": ("Metric",),
    "judges.cost.estimate": ("Estimate",),
    "data.results_file": ("read_results",),
    "core.case": ("Case",),
    "core.errors": ("InputError", "RubricateError", "UsageError"),
    "core.rubric": ("Rubric", "RubricVerdict"),
    "metrics.custom": ("scale",),
    "run.history": ("ListedRun", "prune_runs", "runs"),
    "core.score": ("NOT_APPLICABLE", "NotApplicable", "RunRecord", "Scale", "Score", "Usage"),
    "viewer.server": ("Viewer", "view"),
    "google.client": ("Client",),
    "google.client.inference": ("arun_inference", "run_inference"),
    "google.client.rubrics": ("agenerate_rubrics", "generate_rubrics"),
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}

if TYPE_CHECKING:
    from rubricate import types as types
    from rubricate.analysis.calibrate import Calibration as Calibration
    from rubricate.analysis.causes import Cause as Cause
    from rubricate.analysis.compare import Comparison as Comparison
    from rubricate.analysis.decision import Decision as Decision
    from rubricate.analysis.gates import GateResult as GateResult
    from rubricate.analysis.judge_fitness import JudgeCheck as JudgeCheck
    from rubricate.analysis.means import Summary as Summary
    from rubricate.api import Comparisons as Comparisons
    from rubricate.api import acheck_judge as acheck_judge
    from rubricate.api import aevaluate as aevaluate
    from rubricate.api import alearn as alearn
    from rubricate.api import ascenarios as ascenarios
    from rubricate.api import check_judge as check_judge
    from rubricate.api import compare as compare
    from rubricate.api import evaluate as evaluate
    from rubricate.api import learn as learn
    from rubricate.api import metric as metric
    from rubricate.api import scenarios as scenarios
    from rubricate.core.case import Case as Case
    from rubricate.core.errors import InputError as InputError
    from rubricate.core.errors import RubricateError as RubricateError
    from rubricate.core.errors import UsageError as UsageError
    from rubricate.core.rubric import Rubric as Rubric
    from rubricate.core.rubric import RubricVerdict as RubricVerdict
    from rubricate.core.score import NOT_APPLICABLE as NOT_APPLICABLE
    from rubricate.core.score import NotApplicable as NotApplicable
    from rubricate.core.score import RunRecord as RunRecord
    from rubricate.core.score import Scale as Scale
    from rubricate.core.score import Score as Score
    from rubricate.core.score import Usage as Usage
    from rubricate.data.results_file import read_results as read_results
    from rubricate.google.client import Client as Client
    from rubricate.google.client.inference import arun_inference as arun_inference
    from rubricate.google.client.inference import run_inference as run_inference
    from rubricate.google.client.rubrics import agenerate_rubrics as agenerate_rubrics
    from rubricate.google.client.rubrics import generate_rubrics as generate_rubrics
    from rubricate.judges.cost.estimate import Estimate as Estimate
    from rubricate.learning.learn import Learning as Learning
    from rubricate.learning.sources import calibrate as calibrate
    from rubricate.learning.trial import Learned as Learned
    from rubricate.metrics.custom import scale as scale
    from rubricate.metrics.metric import Metric as Metric
    from rubricate.result import EvaluationResult as EvaluationResult
    from rubricate.run.config import AnswerOptions as AnswerOptions
    from rubricate.run.config import JudgeOptions as JudgeOptions
    from rubricate.run.config import LearnOptions as LearnOptions
    from rubricate.run.config import MetricOptions as MetricOptions
    from rubricate.run.config import ReadingOptions as ReadingOptions
    from rubricate.run.config import RunOptions as RunOptions
    from rubricate.run.history import ListedRun as ListedRun
    from rubricate.run.history import prune_runs as prune_runs
    from rubricate.run.history import runs as runs
    from rubricate.run.scenarios import ScenarioOptions as ScenarioOptions
    from rubricate.run.scenarios import Scenarios as Scenarios
    from rubricate.viewer.server import Viewer as Viewer
    from rubricate.viewer.server import view as view
else:  # hidden from type checkers, so that they reject a misspelt name

    def __getattr__(name: str) -> object:
        if name == "types":
            return import_module(f"{__name__}.types")
        if name not in _HOME_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*_HOME_OF, "types"])
