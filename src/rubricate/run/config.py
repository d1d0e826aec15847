"""The description of a run. Every door builds one from its own arguments, and it is checked here alone."""

import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from numbers import Integral, Real
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Self, TypedDict, Union, get_args, get_origin, get_type_hints

from msgspec.structs import replace

from rubricate.analysis.gates import Gate, parse_gate
from rubricate.core.errors import UsageError
from rubricate.core.score import Score
from rubricate.core.text import did_you_mean, option, shorten
from rubricate.core.value import Value
from rubricate.data.cases.options import ReadOptions
from rubricate.data.results_file import HasScores, Results
from rubricate.data.standard_file import Standard, read_standard
from rubricate.data.tables.records import read_lines
from rubricate.judges.settings import JudgeSettings, JudgeSpec
from rubricate.judges.spec import check_settings
from rubricate.metrics.catalog import find_metric
from rubricate.metrics.files import METRIC_FILE_SUFFIXES, load_metric
from rubricate.metrics.metric import Metric
from rubricate.report.files import report_paths
from rubricate.run.history import find_results
from rubricate.storage.places import Place, as_place, short_name
from rubricate.targets.base import Target
from rubricate.targets.settings import AnswerSettings

DEFAULT_METRIC = "general_quality"

FilePath = str | os.PathLike[str]
MetricSpec = str | os.PathLike[str] | Metric  # a name, a metric file, or a metric


class JudgeOptions(TypedDict, total=False):
    """Who judges, and within what limits."""

    judge: JudgeSpec | None
    base_url: str | None
    api_key_env: str | None
    headers: Mapping[str, str] | None
    header_env: Mapping[str, str] | None
    request_fields: Mapping[str, object] | None
    project: str | None  # the Google Cloud project of a vertex judge
    location: str | None  # its region, by default global
    judge_name: str | None
    rubric_judge: JudgeSpec | None
    second_judge: JudgeSpec | None
    votes: int | None
    cache: FilePath | bool | None
    timeout: float | None
    outage_wait: float | None
    concurrency: int | None
    dry_run: bool | None
    max_cost: float | None
    max_calls: int | None
    batch: FilePath | None
    batch_submit: bool | None


class ReadingOptions(TypedDict, total=False):
    """How the data is read."""

    columns: Mapping[str, str] | None
    trace_format: str | None
    system: str | Path | None  # the instruction, or the Path of a file that holds it
    tools: object  # a file or a list of declarations
    adk_evalset: Literal["run", "reference"] | None
    select: str | None
    allow_media: FilePath | Sequence[FilePath] | None
    encoding: str | None


class MetricOptions(TypedDict, total=False):
    """Given to a run, each applies to the metrics that have not set it themselves."""

    guidelines: str | None
    rubric_group: str | None
    evaluate_intermediate_nl_responses: bool | None
    criteria_per_call: int | None


class AnswerOptions(TypedDict, total=False):
    """How targets are run."""

    tries: int | None
    resume: bool | None
    user: JudgeSpec | None
    max_turns: int | None
    target_concurrency: int | None
    target_timeout: float | None


class RunOptions(JudgeOptions, ReadingOptions, MetricOptions, AnswerOptions, total=False):
    """Every option of a run. None means the default."""

    targets: object  # one, a list or a dict by name; each a spec, a function, an ADK agent or a dict of settings
    target: object  # the same
    rubrics: object  # a file, a list of criteria or entries, or an earlier result
    standard: FilePath | None
    gates: str | Sequence[str] | None
    baseline: FilePath | HasScores | Iterable[Score] | None
    slices: str | Sequence[str] | None
    cluster: str | None
    sample: int | None
    seed: int | None
    tag: str | None
    out: FilePath | None
    html: FilePath | None
    junit: FilePath | None
    markdown: FilePath | None
    ray: str | None
    progress: bool | None  # whether to show a progress bar


class LearnOptions(JudgeOptions, total=False):
    """Every option of `learn`."""

    out: FilePath | None
    metric: object  # one or a list; each a name, or a custom metric that the results do not describe
    candidate: str | None
    pass_mark: float | None
    allow_media: FilePath | Sequence[FilePath] | None


class RunConfig(Value, frozen=True, kw_only=True):
    """What to grade, how, and where the results go."""

    candidates: dict[str, Any]  # each one's data, by name: a path, a DataFrame or rows
    metrics: tuple[Metric, ...]
    judge: JudgeSettings
    read: ReadOptions
    targets: dict[str, Target] = {}  # by name; they are then the candidates
    questions: tuple[Any, ...] = ()  # the data that the targets answer
    answering: AnswerSettings = AnswerSettings()
    rubrics: object = None
    standard: Standard | None = None
    gates: tuple[Gate, ...] = ()
    baseline: Results | None = None
    awaited_baseline: str | None = None  # one that the project names, and that no run has made yet
    slices: tuple[str, ...] = ()
    cluster: str | None = None  # the column that groups recorded tries
    sample: int | None = None
    seed: int = 0
    tag: str | None = None
    out: Place | None = None
    reports: dict[str, Path] = {}  # by kind: html, junit or markdown
    ray: str | None = None
    progress: bool = False
    in_project: bool = False  # it takes options from the project file, and is kept
    inputs: tuple[FilePath, ...] = ()  # every path that the run reads

    @property
    def chooses_questions(self) -> bool:
        """Whether a row that its results lack may have been left out on purpose."""
        return self.sample is not None or bool(self.targets)

    @classmethod
    def of(cls, candidates: Mapping[str, Any], metrics: Sequence[MetricSpec], options: Mapping[str, Any]) -> Self:
        """Raises UsageError for an option that is unknown, of the wrong type or out of range. Reads no data."""
        given = checked_options(options, RunOptions)
        given["baseline"] = find_results(given.get("baseline"))
        files = [one for one in metrics if _is_metric_file(one)]
        files += [given.get(name) for name in ("rubrics", "baseline", "tools", "standard")]  # type: ignore[misc]
        system = [given["system"]] if isinstance(given.get("system"), Path) else []
        out, reports = as_place(given["out"]) if "out" in given else None, report_paths(given)
        home, sources = Path.cwd(), tuple(candidates.values())
        if targets := _targets(given, candidates):  # an app may change the working directory
            out = home / out if isinstance(out, Path) and out != Path("-") else out
            reports = {kind: home / path for kind, path in reports.items()}
        return cls(
            candidates=dict.fromkeys(targets, sources[0]) if targets else dict(candidates),
            targets=targets,
            questions=sources if targets else (),
            answering=answer_settings(_among(given, AnswerOptions)),
            metrics=tuple(_with_defaults(to_metric(one), _among(given, MetricOptions)) for one in metrics),
            judge=judge_settings(_among(given, JudgeOptions)),
            read=read_options(_among(given, ReadingOptions)),
            rubrics=given.get("rubrics"),
            standard=read_standard(given["standard"]) if "standard" in given else None,
            gates=tuple(map(parse_gate, as_tuple(given.get("gates")))),
            baseline=given.get("baseline"),
            slices=as_tuple(given.get("slices")),
            cluster=given.get("cluster"),
            sample=_at_least(1, "sample", given),
            seed=given.get("seed", 0),
            tag=given.get("tag"),
            out=out,
            reports=reports,
            ray=given.get("ray"),
            progress=bool(given.get("progress")),
            inputs=tuple(one for one in (*candidates.values(), *files, *system) if isinstance(one, str | os.PathLike)),
        )


def name_candidates(sources: Sequence[Any]) -> dict[str, Any]:
    """A file is named by its stem, or by its path where two stems are the same. Other data is numbered."""
    stems = Counter(short_name(source) for source in sources if isinstance(source, str | os.PathLike))
    named: dict[str, Any] = {}
    for number, source in enumerate(sources, 1):
        name = f"candidate_{number}"
        if isinstance(source, str | os.PathLike):
            name = short_name(source) if stems[short_name(source)] == 1 else os.fspath(source)
        named[f"{name}_{number}" if name in named else name] = source
    return named


def judge_settings(options: Mapping[str, Any]) -> JudgeSettings:
    settings = JudgeSettings(**checked_options(options, JudgeOptions))
    check_settings(settings)
    return settings


def answer_settings(options: Mapping[str, Any]) -> AnswerSettings:
    given = checked_options(options, AnswerOptions)
    given |= {name: _at_least(1, name, given) for name in given.keys() & {"tries", "max_turns", "target_concurrency"}}
    if not 0 < given.get("target_timeout", 1) < math.inf:
        raise UsageError(f"{option('target_timeout').rstrip('=')} must be a number of seconds above 0.")
    return AnswerSettings(**given)


def _targets(given: Mapping[str, Any], data: Mapping[str, Any]) -> dict[str, Target]:
    named = [given[name] for name in ("target", "targets") if given.get(name, ()) not in ((), [], {})]
    if not named:
        if needless := [name for name, value in _among(given, AnswerOptions).items() if value]:
            recorded = f" For tries that were recorded elsewhere, use {option('cluster')}." * ("tries" in needless)
            raise UsageError(f"{option(needless[0])} needs an app to run, named with {option('target')}.{recorded}")
        return {}
    if len(named) > 1:
        raise UsageError("Give target= or targets=, not both.")
    if given.get("resume") and given.get("cache") is False:
        raise UsageError(f"{option('resume')} needs the cache, where an app's answers are kept.")
    if not data or (len(data) > 1 and not all(isinstance(one, str | os.PathLike) for one in data.values())):
        raise UsageError("Targets answer one dataset of questions, which may be in several files.")
    from rubricate.run.targets import to_targets

    return to_targets(named[0])


def read_options(options: Mapping[str, Any]) -> ReadOptions:
    given = checked_options(options, ReadingOptions)
    if isinstance(path := given.get("system"), Path):
        given["system"] = "".join(read_lines(path, None)).replace("\r\n", "\n").strip()
    given["allow_media"] = tuple(map(os.fspath, as_tuple(given.get("allow_media"))))
    given["columns"] = dict(given.get("columns", {}))
    return ReadOptions(**given)


def to_metric(spec: MetricSpec) -> Metric:
    if isinstance(spec, Metric):
        return spec
    return load_metric(Path(spec)) if _is_metric_file(spec) else find_metric(os.fspath(spec))


def as_tuple(value: Any) -> tuple[Any, ...]:
    """One text or path, several, or none."""
    return (value,) if isinstance(value, str | os.PathLike) else tuple(value or ())


def checked_options(options: Mapping[str, Any], kind: type) -> dict[str, Any]:
    """The options that are set. Raises UsageError unless each is a key of the TypedDict `kind`, and of its type."""
    hints = option_types(kind)
    for name, value in options.items():
        if name not in hints:
            raise UsageError(f"Unknown option {name!r}.{did_you_mean(name, hints)}")
        if not _fits(value, hints[name]):
            wanted = dict.fromkeys(_describe(one) for one in get_args(hints[name]) if one is not NoneType)
            raise UsageError(f"{option(name).rstrip('=')} must be {' or '.join(wanted)}, not {_name_of(value)}.")
    return {name: value for name, value in options.items() if value is not None}


@cache
def option_types(kind: type) -> dict[str, Any]:
    return get_type_hints(kind)


def _at_least(least: int, name: str, options: Mapping[str, Any]) -> int | None:
    if (value := options.get(name)) is not None and value < least:
        raise UsageError(f"{option(name).rstrip('=')} must be {least} or more, not {value}.")
    return None if value is None else int(value)


def _among(options: Mapping[str, Any], kind: type) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name in option_types(kind)}


def _is_metric_file(spec: MetricSpec) -> bool:
    return not isinstance(spec, Metric) and Path(spec).suffix.lower() in METRIC_FILE_SUFFIXES


def _with_defaults(metric: Metric, options: Mapping[str, Any]) -> Metric:
    return replace(metric, **{name: value for name, value in options.items() if not getattr(metric, name)})


def _fits(value: Any, hint: Any) -> bool:
    kind, arguments = get_origin(hint) or hint, get_args(hint)
    if kind in (Union, UnionType):
        return any(_fits(value, one) for one in arguments)
    if kind is Literal:
        return value in arguments
    if kind is Sequence:
        return isinstance(value, list | tuple | set) and all(_fits(item, arguments[0]) for item in value)
    if kind is Mapping:
        return isinstance(value, Mapping) and all(_fits(item, arguments[1]) for item in value.values())
    if kind is int or kind is float:
        return isinstance(value, Integral if kind is int else Real) and not isinstance(value, bool)
    return isinstance(value, kind)


_KINDS: dict[object, str] = {
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "True or False",
    Path: "a path",
    os.PathLike: "a path",
    Callable: "a function",
    Sequence: "a list of those",
    Mapping: "a dict of texts",
    HasScores: "a result",
    Iterable: "its scores",
}


def _describe(hint: Any) -> str:
    return _KINDS.get(get_origin(hint) or hint) or " or ".join(map(repr, get_args(hint)))


def _name_of(value: Any) -> str:
    return shorten(repr(value), 40) if isinstance(value, int | float) else type(value).__name__
