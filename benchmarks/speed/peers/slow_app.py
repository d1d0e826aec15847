"""An app that waits APP_SECONDS for each answer. On exit it writes how it was used to app.json."""

import asyncio
import atexit
import json
import os
import time
from pathlib import Path

SECONDS = float(os.environ.get("APP_SECONDS", 0))
use = {"calls": 0, "running": 0, "most": 0}


async def answer(prompt):
    use.setdefault("first", time.perf_counter())
    use["calls"] += 1
    use["running"] += 1
    use["most"] = max(use["most"], use["running"])
    await asyncio.sleep(SECONDS)
    use["running"] -= 1
    return prompt * 4


@atexit.register
def report():
    Path("app.json").write_text(json.dumps(use | {"seconds": time.perf_counter() - use["first"]}))
