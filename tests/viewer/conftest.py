import pytest
from report.conftest import browser as browser

import rubricate


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rubricate.toml").write_text('data = "bot.jsonl"\n')
    return tmp_path


@pytest.fixture
def serve():
    """serve(*results) starts a viewer, which is closed with the test."""
    started = []

    def start(*results, **options):
        started.append(rubricate.view(*results, **options))
        return started[-1]

    yield start
    for viewer in started:
        viewer.close()


@pytest.fixture
def tab(browser):
    """tab(address) opens a page. The test fails if a script errs, or the page asks anyone else for anything."""
    contexts, faults = [], []

    def open_page(address, **options):
        contexts.append(browser.new_context(**options))
        page, root = contexts[-1].new_page(), "/".join(address.split("/")[:4])
        page.set_default_timeout(20_000)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda sent: sent.url.startswith((root, "data:")) or faults.append(sent.url))
        page.goto(address)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []
