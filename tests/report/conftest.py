import pytest

from tools.browser import chromium, find_chromium


@pytest.fixture(scope="module")
def browser():
    """For one module only: Playwright keeps an event loop running, which other tests must not meet."""
    pytest.importorskip("playwright")
    if not find_chromium():
        pytest.skip("Chromium is not on PATH")
    with chromium() as started:
        yield started


@pytest.fixture
def visit(browser, tmp_path):
    """visit(result or path, "view=rows") opens a report. The test fails if the page errs or asks for anything."""
    context, faults = browser.new_context(offline=True), []
    context.set_default_timeout(20_000)

    def open_page(report, address=""):
        if hasattr(report, "save_html"):
            report.save_html(tmp_path / "report.html")
            report = tmp_path / "report.html"
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda sent: sent.url.startswith((report.as_uri(), "data:")) or faults.append(sent.url))
        page.goto(f"{report.as_uri()}#{address}")
        page.faults = faults
        return page

    yield open_page
    context.close()
    assert faults == []
