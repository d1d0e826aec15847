"""A job on Ray.

Workers grade blocks of rows, and run the judges that are models or functions. Every question passes through the
driver's one JudgeRouter, so the cache, the caps, the pacing and the keys have a single owner, and a worker holds
nothing that its death could lose.
"""

from collections.abc import Callable

from rubricate.core.installing import require_extra
from rubricate.core.score import Score
from rubricate.judges.router import JudgeRouter
from rubricate.judges.settings import JudgeSettings
from rubricate.run.prepare import PreparedRun


async def grade_on_ray(
    run: PreparedRun, settings: JudgeSettings, address: str, deliver: Callable[[list[Score]], None]
) -> JudgeRouter:
    """Delivers each row's scores, in input order. Returns the router, for its usage and notes."""
    require_extra("Grading on Ray", "ray", "ray")
    from rubricate.run.ray.connection import connected
    from rubricate.run.ray.driver import Driver
    from rubricate.run.ray.fleet import Fleets

    fleets = Fleets(settings)
    router = JudgeRouter(settings, pacing=fleets.pacing, place=fleets.place)
    driver = Driver(run, router)
    with connected(address):
        async with router, fleets:
            await driver.grade(deliver)
    return router
