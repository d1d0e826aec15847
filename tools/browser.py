"""The system's Chromium and Firefox, driven by Playwright, with nothing of their own reaching out."""

import os
import shutil
from contextlib import contextmanager

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

# Playwright's own profile already switches off updates, health reports, safe browsing and connectivity checks.
FIREFOX_PREFERENCES = {
    "app.normandy.enabled": False,
    "browser.region.network.url": "",
    "browser.topsites.contile.enabled": False,
    "dom.push.connection.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "toolkit.telemetry.server": "",
    "toolkit.telemetry.unified": False,
}
# The first lets a release build take the address of remote settings; the second forbids connections beyond the machine.
FIREFOX_ENVIRONMENT = {"MOZ_REMOTE_SETTINGS_DEVTOOLS": "1", "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1"}


def find_chromium():
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


def find_firefox():
    """It is asked for by name, as the tests take twice as long with it."""
    return shutil.which(os.environ.get("TEST_FIREFOX", ""))


def chromium():
    return _launched("chromium", executable_path=find_chromium(), args=FLAGS)


def firefox():
    """A stock Firefox speaks WebDriver BiDi, which is what this channel uses."""
    options = {"firefox_user_prefs": FIREFOX_PREFERENCES, "env": os.environ | FIREFOX_ENVIRONMENT}
    return _launched("firefox", channel="moz-firefox", executable_path=find_firefox(), **options)


@contextmanager
def _launched(kind, **options):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = getattr(playwright, kind).launch(**options)
        try:
            yield browser
        finally:
            browser.close()
