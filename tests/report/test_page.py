"""Drives the report in headless Chromium, and holds its figures to the profile."""

import json
import re
import shutil

import pytest
from playwright.sync_api import sync_playwright

from harness.command import ROOT, assert_refusal, ipusim, succeed, write_case
from harness.reports import ODD_NAMES, SMALL_TILES, network, profiled, too_large

TILES = 24
VIEWS = ["Summary", "Timeline", "Ops", "Chip", "Memory", "Roofline"]


@pytest.fixture(scope="module")
def tab():
    chromium = shutil.which("chromium")
    assert chromium, "chromium is not on PATH; scripts/setup installs it"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        yield browser.new_page(viewport={"width": 1200, "height": 900}, offline=True)
        browser.close()


@pytest.fixture
def show(tab):
    """Opens a folder's report, which must then raise no error, fetch nothing and show no NaN."""
    problems = []
    listeners = {
        "pageerror": lambda error: problems.append(error),
        "console": lambda message: problems.append(message.text),
        "request": lambda request: request.is_navigation_request() or problems.append(request.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def open_report(folder):
        tab.goto((folder / "report.html").as_uri())
        assert not problems
        assert not re.search("NaN|undefined|Infinity", tab.inner_html("main"))
        return tab

    yield open_report
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not problems


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    return folder, profiled(network(), folder, tiles=TILES)


@pytest.fixture
def page(show, run):
    return show(run[0])


@pytest.fixture
def profile(run):
    return run[1]


def rows(page, table):
    cells = page.locator(f"#{table} tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )
    return [dict(zip(cells[0], row, strict=True)) for row in cells[1:]]


def number(text):
    return int(text.replace(",", ""))


def needs(profile, tile):
    """What the page should say of a tile."""
    chip, place = divmod(tile, profile["target"]["tiles"])
    peak = profile["memory"]["peak_tile_bytes"][tile]
    gaps = profile["memory"]["plans"][chip]["tiles"]["gap_bytes"][place]
    return f"needs {peak + gaps:,} bytes" + (f" ({peak:,} without gaps)" if gaps else "")


def fullest(profile, first=0):
    peaks = profile["memory"]["peak_tile_bytes"]
    return peaks.index(max(peaks[first:]), first)


def views(page):
    return page.locator("h2").all_inner_texts()


def test_summary(page, profile):
    cycles = profile["cycles"]
    assert views(page) == VIEWS
    assert number(page.inner_text("[data-figure=total] b")) == cycles["total"]
    assert number(page.inner_text("[data-figure=on-chip] b")) == cycles["total"] - cycles["host"]
    share = max(profile["memory"]["peak_tile_bytes"]) / profile["target"]["tile_bytes"]
    assert page.inner_text("[data-figure=memory] b") == f"{share:.1%}"

    mean_compute = sum(profile["tile_cycles"]["compute"]) / TILES
    lost = {part: cycles[part] for part in ("host", "exchange", "sync")}
    lost["balance"] = cycles["compute"] - mean_compute
    lost["peak"] = mean_compute - profile["flops"] / (32 * TILES)
    shown = page.locator("[data-loss]").evaluate_all(
        "items => items.map(item => [item.dataset.loss, item.firstChild.textContent])"
    )
    largest_first = sorted(lost, key=lost.get, reverse=True)
    assert shown == [[key, f"{lost[key] / cycles['total']:.1%}"] for key in largest_first]


def test_ops_table_sorts_and_filters(page, profile):
    ops = {op["name"]: op for op in profile["ops"]}
    shown = rows(page, "op-table")
    assert [row["Op"] for row in shown] == sorted(ops, key=lambda name: -ops[name]["cycles"])
    for row in shown:
        op = ops[row["Op"]]
        figures = [number(row[title]) for title in ("Cycles", "Tiles", "Bytes exchanged")]
        assert figures == [op["cycles"], op["tiles"], op["exchanged_bytes"]]
        assert row["Plan"] == op["plan"]
        if op["type"] != "Relu":
            assert row["Of peak"] == f"{op['flops'] / (op['cycles'] * 32 * TILES):.1%}"
    for expected in (sorted(ops), sorted(ops, reverse=True)):
        page.click("#op-table th:first-child button")
        assert [row["Op"] for row in rows(page, "op-table")] == expected
    page.fill("#ops input", "MATM")
    assert [row["Op"] for row in rows(page, "op-table")] == ["matmul"]


def test_an_op_shows_its_steps_and_codelets(page, profile):
    page.click("#op-table td[title=conv]")
    steps = [step for step in profile["steps"] if step["op"] == "conv"]
    assert any(step["codelets"] for step in steps)
    for row, step in zip(rows(page, "op-steps"), steps, strict=True):
        assert (row["Step"], number(row["Cycles"])) == (step["name"], step["cycles"])
        uses = [
            f"{use['name']} \N{MULTIPLICATION SIGN} {use['vertices']}" for use in step["codelets"]
        ]
        assert list(row.values())[-1] == ", ".join(uses)


def test_timeline_paints_each_tile_for_as_long_as_it_computed(page, profile):
    shares = page.locator("#timeline-canvas").evaluate(
        """(canvas, tiles) => Array.from({length: tiles}, (_, tile) => {
          const [left, top, height] = [92, 74, 288];
          const y = top + (tile + 0.5) * height / tiles, width = canvas.width - left;
          const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
          copy.drawImage(canvas, 0, 0);
          const {data} = copy.getImageData(left, y, width, 1);
          return data.filter((red, i) => i % 4 == 0 && Math.abs(red - 0x2f) < 3).length / width;
        })""",
        TILES,
    )
    expected = [cycles / profile["cycles"]["total"] for cycles in profile["tile_cycles"]["compute"]]
    assert max(expected) > 0.1
    assert shares == pytest.approx(expected, abs=0.01)  # the pixels at a bar's ends are mixed


def test_timeline_zooms_moves_and_leads_to_ops(page, profile):
    def window():
        return [number(n) for n in re.findall(r"[\d,]+", page.inner_text("#timeline-window"))]

    total = profile["cycles"]["total"]
    assert window() == [0, total]
    page.click("text=Zoom in")
    assert window() == pytest.approx([total / 4, 3 * total / 4], abs=1)
    page.hover("#timeline-canvas", position={"x": 600, "y": 200})
    assert "Tile " in page.inner_text("#tooltip")
    page.mouse.down()
    page.mouse.move(0, 400)
    page.mouse.up()
    assert window() == pytest.approx([total / 2, total], abs=1)
    page.dispatch_event("#timeline-canvas", "wheel", {"deltaY": -1, "cancelable": True})
    assert window()[1] - window()[0] < total / 2

    page.click("#op-table td[title=matmul]")
    page.click("text=Show in the timeline")
    start, end = window()
    own = [step for step in profile["steps"] if step["op"] == "matmul" and step["cycles"]]
    assert 0 < start <= own[0]["start"] < end < total
    page.click("#op-table td[title=conv]")
    page.click("#timeline-canvas", position={"x": 600, "y": 30})
    assert page.inner_text("#op-detail h3") == "matmul (MatMul)"


def test_chip_map(page, profile):
    for title, values in (
        ("compute load", profile["tile_cycles"]["compute"]),
        ("peak memory", profile["memory"]["peak_tile_bytes"]),
    ):
        page.select_option("#chip select", label=title)
        assert f"{max(values):,}" in page.inner_text("#chip-scale")
        cells = page.locator("[data-tile]").evaluate_all(
            "cells => cells.map(cell => ['x', 'y', 'fill'].map(key => cell.getAttribute(key)))"
        )
        assert len({(x, y) for x, y, _ in cells}) == TILES
        reds = [int(re.search(r"\d+", fill)[0]) for _, _, fill in cells]
        assert [red for _, red in sorted(zip(values, reds, strict=True))] == sorted(reds)[::-1]
        page.hover("[data-tile='5']")
        assert f"{title}: {values[5]:,}" in page.inner_text("#tooltip")


def test_memory(page, profile):
    (plan,) = profile["memory"]["plans"]
    tile = fullest(profile)
    assert f"tile {tile} {needs(profile, tile)}" in page.inner_text("#tile-detail")
    live = rows(page, "live-variables")
    assert sum(number(row["Bytes"]) for row in live) == plan["tiles"]["variable_bytes"][tile]
    page.click("#memory-by-tile", position={"x": 95, "y": 100})
    assert f"tile 0 {needs(profile, 0)}" in page.inner_text("#tile-detail")
    page.click("#memory-over-time", position={"x": 95, "y": 100})
    assert f"at {plan['steps']['names'][0]}:" in page.inner_text("#step-detail h3")


def test_roofline(page, profile):
    ops = [op for op in profile["ops"] if op["flops"] and op["cycles"]]
    assert page.locator("#roofline circle").count() == len(ops)
    assert "f32 peak: 1.02 TFLOP/s" in page.text_content("#roofline-chart")  # 24 x 32 x 1.33 GHz
    longest = max(ops, key=lambda op: op["cycles"])
    page.locator("#roofline circle").first.hover()
    tooltip = page.inner_text("#tooltip")
    assert f"{longest['flops'] / longest['cycles'] * 1.33:.3g} GFLOP/s" in tooltip
    page.locator("#roofline circle").first.click()
    assert page.inner_text("#op-detail h3").startswith(longest["name"])


def test_odd_names_stay_text(show, tmp_path):
    profile = profiled(network(ODD_NAMES), tmp_path)
    assert [op["name"] for op in profile["ops"]] == ODD_NAMES
    page = show(tmp_path)
    assert sorted(row["Op"] for row in rows(page, "op-table")) == sorted(ODD_NAMES)
    for index, row in enumerate(rows(page, "op-table")):
        page.locator("#op-table tbody tr").nth(index).click()
        assert page.text_content("#op-detail h3").startswith(row["Op"])
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)


def test_a_model_that_does_not_fit(show, tmp_path):
    arguments = write_case(too_large(ODD_NAMES[0]), tmp_path, target=SMALL_TILES)
    done = ipusim(*arguments, "--report", tmp_path / "report.html")
    assert_refusal(done, "does not fit")
    page = show(tmp_path)
    assert views(page) == ["Summary", "Chip", "Memory"]
    assert page.inner_text("pre") in done.stderr
    assert re.search(r"tile \d+ needs [\d,]+ bytes", done.stderr)[0] in page.inner_text("#memory")
    assert page.inner_text("[data-figure=too-full] b") == "4"
    live = {row["Variable"]: number(row["Bytes"]) for row in rows(page, "live-variables")}
    # The tile has 313 of the 1,250 grains of 32 floats.
    assert live[f"{ODD_NAMES[0]} f32[40000]"] == 313 * 32 * 4


def test_a_model_that_is_too_large_to_lay_out(show, tmp_path):
    arguments = write_case(too_large(elements=600_000), tmp_path, target=SMALL_TILES)
    assert_refusal(ipusim(*arguments, "--report", tmp_path / "report.html"), "alone")
    assert "600,000 bytes" in show(tmp_path).inner_text("pre")


def test_a_model_that_is_only_compiled(show, run, profile, tmp_path):
    files = ["-o", tmp_path / "model.ipux", "--report", tmp_path / "report.html"]
    succeed("compile", run[0] / "model.onnx", "--tiles", TILES, *files)
    assert needs(profile, fullest(profile)) in show(tmp_path).inner_text("#tile-detail")


def test_several_chips(show, tmp_path):
    profile = profiled(network(), tmp_path, "--ipus", 2, tiles=100, precision="fp16")
    page = show(tmp_path)
    assert "f16 peak: 34 TFLOP/s" in page.text_content("#roofline-chart")
    for view in ("timeline", "chip", "memory"):
        page.locator(f"#{view} select").last.select_option(label="IPU 1")
    assert f"(IPU 1) {needs(profile, fullest(profile, 100))}" in page.inner_text("#tile-detail")
    assert page.get_attribute("[data-tile] >> nth=0", "data-tile") == "100"


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ((ROOT / "examples/assembly/ring_add.s").read_text(), "does not say when"),
        ("exitz $mzero", "Cycles 0 to"),
        ("setzi $m0, 5000; again: sync internal; brnzdec $m0, again; exitz $mzero", "keeps only"),
    ],
    ids=["example", "empty", "long"],
)
def test_assembly(source, words, show, tmp_path):
    (tmp_path / "a.s").write_text(source)
    succeed("asm", tmp_path / "a.s", "-o", tmp_path / "a.ipux", "--tiles", 2)
    succeed("run", tmp_path / "a.ipux", "--random-inputs", "--profile", tmp_path / "report.json")
    succeed("report", tmp_path / "report.json")
    page = show(tmp_path)
    total = json.loads((tmp_path / "report.json").read_text())["cycles"]["total"]
    assert number(page.inner_text("[data-figure=total] b")) == total
    assert words in page.inner_text("main")
