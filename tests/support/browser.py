"""A real, headless Chromium, driven through Selenium."""

import os
import shutil

import pytest
from selenium import webdriver

BROWSERS = ("chromium", "chromium-browser", "google-chrome", "chrome")
QUIET = ("--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update")
MISSING = "needs Chromium and chromedriver on PATH (on Debian: apt-get install chromium chromium-driver)"


def start_browser():
    browser, driver = next(filter(None, map(shutil.which, BROWSERS)), None), shutil.which("chromedriver")
    if not (browser and driver):
        if os.environ.get("CONTEXTKIT_TEST_REQUIRE_BROWSER"):
            pytest.fail(MISSING)
        pytest.skip(MISSING)
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    for flag in ("--headless", "--disable-gpu", "--disable-sync", "--disable-dev-shm-usage", *QUIET, *as_root):
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(driver))  # with both paths given, nothing is downloaded
