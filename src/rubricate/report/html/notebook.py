"""The report inside a notebook."""

import html
import sys
from importlib import import_module

MAX_NOTEBOOK_BYTES = 20_000_000  # the notebook's own file has to hold it


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def show_inline(page: bytes, plain: str) -> bool:
    """False if it is too large. `plain` is for a console that shows no HTML."""
    if len(page) > MAX_NOTEBOOK_BYTES:
        return False
    # The sandbox keeps the report and the notebook out of each other's reach.
    frame = (
        '<iframe title="rubricate report" sandbox="allow-scripts" style="width:100%;height:720px;border:0" '
        f'srcdoc="{html.escape(page.decode())}"></iframe>'
    )
    import_module("IPython.display").display({"text/html": frame, "text/plain": plain}, raw=True)
    return True
