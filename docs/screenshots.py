"""Make the README's screenshots from the demo: `python docs/screenshots.py`. It needs Chromium."""

import io
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, sync_playwright

IMAGES = Path(__file__).parent / "images"
WIDTH = 1280


@contextmanager
def demo() -> Iterator[str]:
    """Serve a fresh demo, in a folder of its own. Gives its sign-in link."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("CARECAST_")}
    command = [str(Path(sys.executable).with_name("carecast")), "demo", "--out"]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen([*command, folder], stdout=subprocess.PIPE, text=True, env=env) as server,
    ):
        try:
            link = next((line for line in server.stdout or () if line.startswith("Sign in:")), None)
            if link is None:
                sys.exit("The demo did not start.")
            yield link.split()[-1]
        finally:
            server.terminate()


def save(page: Page, name: str, last: str) -> None:
    """The page down to the foot of the element `last`, in few enough colours to be small."""
    page.wait_for_load_state()
    page.mouse.move(0, 0)
    foot = page.locator(last).first.evaluate(
        "each => each.getBoundingClientRect().bottom + scrollY"
    )
    area = {"x": 0, "y": 0, "width": WIDTH, "height": round(foot)}
    picture = Image.open(io.BytesIO(page.screenshot(full_page=True, clip=area))).convert("RGB")
    # Without a round of k-means, the large plain areas come out tinted.
    picture = picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1)
    picture.save(IMAGES / f"{name}.png", optimize=True)


def main() -> None:
    with demo() as link, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH, "height": 800})
        page.goto(link)
        save(page, "worklist", "tbody tr:nth-child(6)")
        page.locator("tbody a").first.click()
        save(page, "patient", ".cc-factor:nth-child(3)")


if __name__ == "__main__":
    main()
