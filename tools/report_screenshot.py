"""Makes docs/report.png from a report's first view: python -m tools.report_screenshot REPORT.html"""

import io
import sys
from pathlib import Path

from PIL import Image

from tools.browser import chromium

PICTURE = Path(__file__).parent.parent / "docs" / "report.png"


def main(report):
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1120, "height": 1200}, device_scale_factor=1.5)
        page.goto(Path(report).resolve().as_uri())
        last = page.locator("section", has_text="Why it fails").bounding_box()
        shot = page.screenshot(clip={"x": 0, "y": 0, "width": 1120, "height": last["y"] + last["height"] + 20})
    Image.open(io.BytesIO(shot)).quantize(256, Image.Quantize.MAXCOVERAGE).save(PICTURE, optimize=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
