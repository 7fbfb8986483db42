"""Takes the screenshots of docs/profiling.md.

Usage: make_pictures.py FOLDER, where the walk-through has left its reports.
"""

import io
import shutil
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, sync_playwright

IMAGES = Path(__file__).resolve().parents[2] / "docs" / "images"


def save(page: Page, name: str, first_view: str, last_view: str | None = None) -> None:
    page.mouse.move(0, 0)
    page.evaluate("scrollTo(0, 0)")
    top = page.locator(f"#{first_view}").bounding_box()
    bottom = page.locator(f"#{last_view or first_view}").bounding_box()
    assert top and bottom
    top["height"] = bottom["y"] + bottom["height"] - top["y"]
    picture = Image.open(io.BytesIO(page.screenshot(clip=top, full_page=True))).convert("RGB")
    picture.quantize(256, Image.Quantize.MAXCOVERAGE).save(IMAGES / f"{name}.png", optimize=True)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    folder = Path(sys.argv[1]).resolve()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-lcd-text"]
        )
        page = browser.new_page(viewport={"width": 1200, "height": 900})
        page.goto((folder / "large.html").as_uri())
        save(page, "memory", "memory")
        page.goto((folder / "slow.html").as_uri())
        page.click("#op-table td[title=context]")
        save(page, "report", "summary", "timeline")
        save(page, "ops", "ops")


if __name__ == "__main__":
    main()
