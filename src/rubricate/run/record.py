"""The record of a run, as it begins."""

import os
import subprocess
from datetime import UTC, datetime
from typing import Any

from rubricate.core.score import RunRecord
from rubricate.metrics.procedures.user_defined import TemplateRating
from rubricate.run.config import MetricOptions, RunConfig, option_types
from rubricate.storage.places import short_name

_GIT_SECONDS = 5


def opening_record(config: RunConfig, judge: str | None, rows: int) -> RunRecord:
    return RunRecord(
        time=datetime.now(UTC).isoformat(timespec="seconds"),
        commit=_commit(),
        tag=config.tag,
        settings=_settings(config, judge),
        gates=tuple(gate.text for gate in config.gates),
        slices=config.slices,
        rows=rows,
        had_baseline=config.baseline is not None or config.awaited_baseline is not None,
        chose_questions=config.chooses_questions,
    )


def _settings(config: RunConfig, judge: str | None) -> dict[str, Any]:
    """Those that were set. Addresses are left out, since one may hold a key."""
    metrics = {
        metric.full_name: {name: value for name in option_types(MetricOptions) if (value := getattr(metric, name))}
        for metric in config.metrics
    }
    # So that `learn` can grade with a custom prompt again.
    templates = {
        metric.full_name: {"template": metric.procedure.template, "system": metric.procedure.system}
        for metric in config.metrics
        if isinstance(metric.procedure, TemplateRating)
    }
    files = {"rubrics": config.rubrics, "baseline": config.baseline}
    settings = {
        "candidates": list(config.candidates),
        "metrics": metrics,
        "templates": templates or None,
        "judge": judge,
        "max_cost": None if config.judge.max_cost is None else float(config.judge.max_cost),
        "max_calls": config.judge.max_calls,
        "tries": config.answering.tries if config.targets else None,
        "user": config.answering.user if isinstance(config.answering.user, str) else None,
        "cluster": config.cluster,
        "sample": config.sample,
        "seed": config.sample and config.seed,
        "columns": config.read.columns or None,
        **{name: short_name(path) for name, path in files.items() if isinstance(path, str | os.PathLike)},
    }
    return {name: value for name, value in settings.items() if value is not None}


def _commit() -> str | None:
    command = ["git", "rev-parse", "--verify", "--quiet", "HEAD"]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=_GIT_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout.strip() or None
