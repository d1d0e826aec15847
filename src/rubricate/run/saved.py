"""The summary and reports of results that were saved. No judge is asked."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rubricate.analysis.gates import parse_gate
from rubricate.analysis.sides import Sides, join_results
from rubricate.analysis.summary import RunSummary, slices_for, summarise
from rubricate.core.errors import InputError, UsageError
from rubricate.data.media_paths import MediaFolders
from rubricate.data.results_file import Results
from rubricate.report.files import Reports, report_outputs
from rubricate.run.history import find_results
from rubricate.storage.outputs import check_outputs

if TYPE_CHECKING:
    from rubricate.run.config import RunConfig


def summarise_saved(
    results: Results,
    baseline: Results | None = None,
    *,
    gates: Sequence[str] = (),
    slices: Sequence[str] = (),
    cluster: str | None = None,
    reports: Mapping[str, Path] | None = None,
    allow_media: Sequence[str] = (),
    must_compare: bool = False,
) -> RunSummary:
    """With `must_compare`, raises UsageError unless there is a baseline and it has the same yardstick."""
    for text in gates:
        parse_gate(text)
    results, baseline = find_results(results), find_results(baseline)
    check_outputs(report_outputs(reports or {}), [results, baseline])
    joined = join_results(results, baseline, cluster)
    sides = joined.sides
    if must_compare and not sides.baselines:
        name = results if isinstance(results, str | os.PathLike) else "The result"
        raise UsageError(f"{name} holds one candidate. Name a second results file to compare it with.")
    media = saved_media(sides, results, baseline, allow_media)
    with Reports(reports or {}, sides, slices_for(joined, slices), media) as files:
        summary = summarise(joined, gates, slices, files.add)
        if must_compare and summary.refusals:
            raise InputError(summary.refusals[0])
        files.write(summary)
    return summary


def saved_media(
    sides: Sides, results: Results, baseline: Results | None, allowed: Sequence[str]
) -> dict[str, MediaFolders]:
    """Where each side may name pictures."""
    own, saved = _media_folders(results, allowed), _media_folders(baseline, allowed)
    return dict.fromkeys(sides.own, own) | dict.fromkeys(sides.saved, saved)


def baseline_media(config: "RunConfig") -> MediaFolders:
    """A baseline may be someone else's file, so it may name media only where this run's own inputs lie."""
    paths = [Path(one).expanduser() for one in config.inputs]
    folders = [str(path if path.is_dir() else path.parent) for path in paths if path.parent.is_dir()]
    return MediaFolders(Path.cwd(), [*folders, *config.read.allow_media])


def _media_folders(results: Results | None, allowed: Sequence[str]) -> MediaFolders:
    """A file may come from someone else, and so may not name just any picture on this machine."""
    home = Path(results).parent if isinstance(results, str | os.PathLike) else Path.cwd()
    return MediaFolders(home, [os.curdir, *allowed])
