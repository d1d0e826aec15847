"""A job on Ray.

Workers grade blocks of rows, and run the judges that are models or functions. Every question passes through the
driver's one Panel, so the cache, the caps, the pacing and the keys have a single owner, and a worker holds nothing
that its death could lose.
"""

from collections.abc import Callable
from importlib.util import find_spec

from rubricate.core.errors import UsageError
from rubricate.core.score import Score
from rubricate.judges.panel import Panel
from rubricate.judges.settings import JudgeSettings
from rubricate.run.job import Job


async def grade_on_ray(
    job: Job, settings: JudgeSettings, address: str, deliver: Callable[[list[Score]], None]
) -> Panel:
    """Delivers each row's scores, in input order. Returns the panel, for its usage and notes."""
    if find_spec("ray") is None:
        raise UsageError('--ray needs the extra "ray". Install it with: pip install ".[ray]"')
    from rubricate.run.cluster.connection import connected
    from rubricate.run.cluster.driver import Driver
    from rubricate.run.cluster.fleet import Fleets

    fleets = Fleets(settings)
    panel = Panel(settings, pacing=fleets.pacing, place=fleets.place)
    driver = Driver(job, panel)
    with connected(address):
        async with panel, fleets:
            await driver.grade(deliver)
    return panel
