import pytest
from report import runs

from tools.browser import chromium, find_chromium, find_firefox, firefox

BROWSERS = {"Chromium": (find_chromium, chromium), "Firefox": (find_firefox, firefox)}


@pytest.fixture(scope="module", params=BROWSERS)
def browser(request):
    """For one module only: Playwright keeps an event loop running, which other tests must not meet."""
    pytest.importorskip("playwright")
    find, start = BROWSERS[request.param]
    if not find():
        pytest.skip("Chromium must be on PATH, and TEST_FIREFOX must name a Firefox")
    with start() as started:
        yield started


@pytest.fixture(scope="session")
def reports(tmp_path_factory):
    """reports("support") is the page of that run in runs.py, which is made once."""
    folder = tmp_path_factory.mktemp("reports")

    def path_of(name):
        if not (path := folder / f"{name}.html").exists():
            getattr(runs, name)().save_html(path)
        return path

    return path_of


@pytest.fixture
def visit(browser, reports, tmp_path):
    """visit(result, path or run's name, "view=rows") opens a report. The test fails if it errs or asks for anything."""
    context, faults = browser.new_context(offline=True), []
    context.set_default_timeout(20_000)

    def open_page(report, address=""):
        if isinstance(report, str):
            report = reports(report)
        elif hasattr(report, "save_html"):
            report.save_html(tmp_path / "report.html")
            report = tmp_path / "report.html"
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda sent: sent.url.startswith((report.as_uri(), "data:")) or faults.append(sent.url))
        page.goto(f"{report.as_uri()}#{address}")
        page.faults = faults
        return page

    yield open_page
    context.close()
    assert faults == []
