"""The sample notebook in real JupyterLab, started by "tarn lab" and driven by headless Chromium."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import Page, expect, sync_playwright

from harness import PATIENCE, ROOT, TARN, has_ended, wait_until

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
SCREENSHOT = ROOT / ".tools" / "jupyterlab.png"

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")


@pytest.fixture
def lab(samples: Path, tmp_path: Path) -> Iterator[str]:
    """The address of the sample in a running JupyterLab."""
    settings = (
        tmp_path / "config/lab/user-settings/@jupyterlab/notebook-extension/tracker.jupyterlab-settings"
    )
    settings.parent.mkdir(parents=True)
    # Cells that are out of view would otherwise be left out of the page.
    settings.write_text('{"windowingMode": "none"}')
    flags = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        "--port=0",
        "--expose-app-in-browser",
        "--LabApp.news_url=None",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    folders = {"JUPYTER_RUNTIME_DIR": str(tmp_path), "JUPYTER_CONFIG_DIR": str(tmp_path / "config")}
    with subprocess.Popen([TARN, "lab", *flags], cwd=samples, env=os.environ | folders) as process:
        try:
            wait_until(lambda: list(tmp_path.glob("jpserver-*-open.html")), "JupyterLab has started")
            server = json.loads(next(tmp_path.glob("jpserver-*.json")).read_text())
            yield f"{server['url']}lab/tree/nyc_taxi_streaming.ipynb?token={server['token']}"
            family = psutil.Process(process.pid).children(recursive=True)
        finally:
            process.terminate()
    wait_until(lambda: all(map(has_ended, family)), "JupyterLab, the kernel and Python have ended")


@pytest.fixture
def page() -> Iterator[Page]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
        opened = browser.new_page(viewport={"width": 1300, "height": 1500})
        opened.set_default_timeout(PATIENCE * 1000)
        expect.set_options(timeout=PATIENCE * 1000)
        yield opened
        browser.close()


def test_run_all_in_jupyterlab(lab: str, page: Page) -> None:
    page.goto(lab)
    expect(page.get_by_text("Tarn | Idle")).to_be_visible()
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.locator(".lm-Menu [data-command='runmenu:run-all']").click()

    errors = page.locator(".jp-OutputArea [data-mime-type='application/vnd.jupyter.error']")
    last_line = page.locator(".jp-OutputArea").get_by_text("1,000,500 fares written, 1,000,500 streamed")
    expect(last_line.or_(errors).first).to_be_attached()
    tables = page.locator(".tarn-table")
    tables.last.scroll_into_view_if_needed()
    page.screenshot(path=SCREENSHOT)

    assert errors.all_inner_texts() == []
    expect(tables).to_have_count(4)
    expect(tables.first.locator("tbody tr")).to_have_count(10)
    expect(tables.last.locator("th").first).to_contain_text("TripDuration")
    expect(tables.last).to_contain_text("only the first 1,000 rows")
    assert tables.last.bounding_box()["height"] < 500
