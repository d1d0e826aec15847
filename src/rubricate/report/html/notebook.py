"""The report inside a notebook."""

import html
import io
import sys
from importlib import import_module

from rubricate.report.html.page import Report

MAX_NOTEBOOK_BYTES = 20_000_000  # the notebook's own file has to hold it


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def show_inline(report: Report, plain: str) -> bool:
    """False if it is too large. `plain` is for a console that shows no HTML."""
    report.write(page := io.BytesIO())
    if page.tell() > MAX_NOTEBOOK_BYTES:
        return False
    # The sandbox keeps the report and the notebook out of each other's reach.
    frame = (
        '<iframe title="rubricate report" sandbox="allow-scripts" style="width:100%;height:720px;border:0" '
        f'srcdoc="{html.escape(page.getvalue().decode())}"></iframe>'
    )
    import_module("IPython.display").display({"text/html": frame, "text/plain": plain}, raw=True)
    return True
