"""What a worker is told of a run, and what it makes of a shard."""

import os
from copy import deepcopy
from typing import Any

from msgspec.structs import replace

from rubricate.core.score import Score
from rubricate.core.text import options_are_flags
from rubricate.data.results_writer import encode_rows
from rubricate.judges.router import JudgeRouter
from rubricate.judges.spec import main_judge
from rubricate.run.config import RunConfig
from rubricate.run.history import RunTally
from rubricate.run.prepare import PreparedRun
from rubricate.run.row import own_scores
from rubricate.targets.answerer import guests

JOB = "A metric, rubric, judge or target"  # the parts that may not travel, for messages


class Job:
    """It holds keys, so it never goes through Ray, whose object store may spill to disk."""

    def __init__(self, config: RunConfig, run: PreparedRun, router: JudgeRouter, *, wants_rows: bool) -> None:
        self.plan, self.questions, self.sides = run.plan, run.questions, run.sides
        self.builder = run.summary_builder(for_merging=True)
        self.providers, self.judge_name, self.judge_address = router.providers, router.fingerprint, router.address
        self.judges, self.live = [judge.provider for judge in router.judges], list(router.pacings)  # not in a batch
        self.guests = guests(config.targets, config.answering, config.judge)
        self.answering, self.has_caps = config.answering if config.targets else None, router.budget is not None
        judge = main_judge(config.judge.judge)
        self.settings = replace(config.judge, judge=judge, cache=False, batch=None, batch_submit=False)
        self.wants_rows, self.is_written, self.is_kept = wants_rows, bool(config.out), config.in_project
        self.uses_flags = options_are_flags.get()
        # The default judge is there even when nothing asks it.
        asks_judges = any(run.plan.kinds.values()) or run.questions.has_scenarios
        self.models = [one for one in self.live if asks_judges or one in router.providers[1].values()]
        servers: list[Any] = [one for one in (*self.models, *config.targets.values()) if hasattr(one, "endpoint")]
        self.calls_localhost = any(one.endpoint.is_local for one in servers)
        self.environment = {name: os.environ[name] for one in servers for name in one.variables if name in os.environ}


class GradedShard:
    """Its rows summed up and encoded. The first and the last own row stay scores, as they may get the run's record."""

    def __init__(self, job: Job, rows: list[list[Score]]) -> None:
        self.count, self.rows, self.builder = len(rows), rows if job.wants_rows else [], deepcopy(job.builder)
        for row in rows:
            self.builder.add(row)
        own = [scores for row in rows if (scores := own_scores(row, job.sides))]
        self.first, self.last = own[0] if own else [], own[-1] if own[1:] else []
        self.between = encode_rows(own[1:-1] if job.is_written or job.is_kept else ())
        self.tally = RunTally()
        for scores in own[1:-1] if job.is_kept else ():
            self.tally.add(scores)
