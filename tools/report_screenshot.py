"""Makes docs/report.png: the two support candidates, graded by the simulated judge, which approves everything.

python -m tools.report_screenshot
"""

import io
import tempfile
from pathlib import Path

from PIL import Image

import rubricate
from tools.browser import chromium
from tools.simulator import Simulator

ROOT = Path(__file__).parent.parent
SUPPORT = ROOT / "examples" / "support"


def main():
    judge = Simulator()
    try:
        candidates = [SUPPORT / "current.csv", SUPPORT / "proposed.csv"]
        options = judge.options | {"cache": False}
        result = rubricate.evaluate(candidates, rubrics=SUPPORT / "rubrics.jsonl", slices="topic", **options)
    finally:
        judge.stop()
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        result.save_html(report := Path(folder) / "report.html")
        page = browser.new_page(viewport={"width": 1120, "height": 1200}, device_scale_factor=1.5)
        page.goto(report.as_uri())
        last = page.locator("section", has_text="Why it fails").bounding_box()
        shot = page.screenshot(clip={"x": 0, "y": 0, "width": 1120, "height": last["y"] + last["height"] + 20})
    Image.open(io.BytesIO(shot)).quantize(256, Image.Quantize.MAXCOVERAGE).save(ROOT / "docs/report.png", optimize=True)


if __name__ == "__main__":
    main()
