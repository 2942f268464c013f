"""The HTML report in headless Chromium."""

import itertools
import shutil

import pytest
from playwright.sync_api import sync_playwright

import many_operators
from program import DATA, run

REPORTS = {
    "crowded": ["analyze", "-", "--machine", DATA / "roofs-1.json"],
    "crowded on a GPU": ["analyze", "-", "--machine=h100-sxm"],
    "without roofs": ["analyze", "-"],
    "recording": ["analyze", DATA / "report-1-record.json"],
    "log": ["analyze", DATA / "report-1-log.json"],
    "sweep": [
        "floor",
        "qwen3-30b-a3b",
        "--machine=h200",
        "--context=1k,8k,9k,64k",
        "--batch=1,8,64",
    ],
    "layouts": ["floor", "qwen3-235b-a22b", "--machine=h200", "--layouts=8"],
    "roofs": ["roofs", "--machine=b200"],
}
BOXES = """chart => [chart, ...chart.querySelectorAll("text")].map(node => {
  const box = node.getBoundingClientRect();
  return {...box.toJSON(), text: node === chart ? "" : node.textContent};
})"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def open_report(browser, tmp_path):
    """Fails the test on any console message, error, dialog, or request for another file."""
    path = tmp_path / "report.html"
    page = browser.new_page(offline=True)
    trouble = []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: trouble.append(what))
    page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request))

    def open_one(name):
        run(*REPORTS[name], "-o", path, input=many_operators.table())
        page.goto(path.as_uri())
        return page

    yield open_one
    page.close()
    assert trouble == []


@pytest.mark.parametrize("name", REPORTS)
def test_no_label_collides_or_leaves_its_chart(open_report, name):
    charts = open_report(name).locator("svg").all()
    assert charts
    for chart in charts:
        frame, *labels = chart.evaluate(BOXES)
        for label in labels:
            assert frame["left"] <= label["left"] <= label["right"] <= frame["right"], label
            assert frame["top"] <= label["top"] <= label["bottom"] <= frame["bottom"], label
        for a, b in itertools.combinations(labels, 2):
            across = min(a["right"], b["right"]) - max(a["left"], b["left"])
            down = min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])
            assert min(across, down) <= 0, (a, b)


def test_every_operator_is_drawn_and_every_roof_is_named(open_report):
    roofline = open_report("crowded").locator("svg").nth(1)
    assert roofline.locator(".tip").count() == 200
    assert roofline.locator(".label").count() >= 8
    assert roofline.locator(".roof-label").count() == roofline.locator(".roof").count() >= 5


def test_names_stay_text_in_cells_and_tips(open_report):
    page = open_report("crowded")
    assert page.locator("b, img").count() == 0
    cells = page.locator("table").last.locator("td:first-child").all_text_contents()
    assert cells[:5] == many_operators.HOSTILE
    assert not page.locator("#tip").is_visible()
    page.locator("svg").first.locator(".time").first.hover()
    assert page.locator("#tip").is_visible()
    assert page.locator("#tip").inner_text().startswith("</script><b>\n1.00 s in 1 call")


def test_the_table_sorts_by_value_across_units(open_report):
    table = open_report("crowded").locator("table").last
    column = table.locator("th").all_text_contents().index("bytes")
    units = {"B": 1, "kB": 1e3, "MB": 1e6, "GB": 1e9}
    for descending in (True, False):
        table.get_by_role("button", name="bytes").press("Enter")
        cells = [
            text.split()
            for text in table.locator(f"td:nth-child({column + 1})").all_text_contents()
        ]
        values = [float(number) * units[unit] for number, unit in cells]
        assert len({unit for _, unit in cells}) > 2
        assert values == sorted(values, reverse=descending)


def test_dark_on_a_screen_and_light_on_paper(open_report):
    page = open_report("recording")

    def is_light(selector, key):
        colour = page.locator(selector).first.evaluate(f"node => getComputedStyle(node).{key}")
        return int(colour.removeprefix("rgb(").split(",")[0]) > 128

    for media, scheme, light in (
        ("screen", "light", True),
        ("screen", "dark", False),
        ("print", "dark", True),
    ):
        page.emulate_media(media=media, color_scheme=scheme)
        assert is_light("body", "backgroundColor") == is_light(".paper", "fill") == light
        assert is_light("body", "color") == is_light("svg text", "fill") != light
    page.set_viewport_size({"width": 700, "height": 1000})  # A4, less its margins
    assert page.evaluate("document.documentElement.scrollWidth") <= 700
