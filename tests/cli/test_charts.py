"""HTML and SVG as files. tests/browser has what only a browser can show."""

import csv
import io
import math
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

import many_operators
from program import DATA, refusal, run

SVG = "{http://www.w3.org/2000/svg}"
ROOFS = ["--machine", DATA / "roofs-1.json"]


def chart(*arguments, **options):
    return ElementTree.fromstring(run(*arguments, "--format=svg", **options).stdout)


def texts(svg):
    return {node.text: node for node in svg.iter(SVG + "text")}


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.texts = [], set(), set()
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes |= {pair for pair in attrs if pair[0] in ("src", "href", "onerror")}

    def handle_data(self, data):
        self.texts.add(data)


def test_points_lie_where_the_axes_say():
    table = "name,flops,bytes,seconds\nlong,4e12,4e11,4\nshort,1e11,1e11,1\n"
    svg = chart("analyze", "-", "--machine=l4", input=table)
    ticks = texts(svg)
    long, short = svg.findall(f"{SVG}g/{SVG}circle")
    assert (long.get("cx"), long.get("cy")) == (ticks["10"].get("x"), ticks["1T"].get("y"))
    assert (short.get("cx"), short.get("cy")) == (ticks["1"].get("x"), ticks["100G"].get("y"))
    assert float(long.get("r")) == 2 * float(short.get("r"))
    assert {"long", "short", "DRAM 300 GB/s"} <= ticks.keys()

    def decades(value, one, ten, key):
        origin = float(ticks[one].get(key))
        return (float(value) - origin) / (float(ticks[ten].get(key)) - origin)

    (slope,) = (
        n for n in svg.iter(SVG + "line") if n.get("class") == "roof" and n.get("y1") != n.get("y2")
    )
    height = (
        11 + decades(slope.get("y1"), "100G", "1T", "y") - decades(slope.get("x1"), "1", "10", "x")
    )
    assert height == pytest.approx(math.log10(300e9), abs=0.01)


def test_names_stay_text():
    table = many_operators.table() + "\x1b[31m\x07\uffff,5,5,9\n"
    page = Page(run("analyze", "-", *ROOFS, "--format=html", input=table).stdout)
    assert set(many_operators.HOSTILE) <= page.texts
    assert not {"b", "img"} & set(page.tags)
    assert page.tags.count("script") == 1
    assert page.attributes == {("href", "data:,")}
    tips = {
        node.text.split("\n")[0]
        for node in chart("analyze", "-", *ROOFS, input=table).iter(SVG + "title")
    }
    assert set(many_operators.HOSTILE) <= tips

    written = run("analyze", "-", *ROOFS, "--format=csv", input=table).stdout
    assert [row["name"] for row in csv.DictReader(io.StringIO(written))][:2] == [
        "</script><b>",
        "'=1+1",
    ]
    assert run("analyze", "-", *ROOFS, "--format=csv", input=written).stdout.count("\n'=1+1,") == 1


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["analyze", DATA / "report-1.json"], "FLOP per byte"),
        (["analyze", DATA / "report-1-record.json"], "FLOP per byte"),
        (["floor", "llama-3.1-8b", "--machine=h200"], "Points are floors; area is time."),
        (["floor", "llama-3.1-8b", "--machine=h200", "--context=1k,8k", "--batch=1,4"], "8k"),
        (["floor", "llama-3.1-8b", "--machine=h200", "--batch=1,4"], "batch"),
        (["plan", "copy", "values=1000m", "--machine=h200"], "floor"),
        (["roofs", "--machine=h200"], "DRAM 4.80 TB/s"),
    ],
)
def test_every_kind_of_report_has_a_chart_and_a_page(tmp_path, arguments, expected):
    run(*arguments, "-o", tmp_path / "chart.svg")
    assert expected in texts(ElementTree.parse(tmp_path / "chart.svg"))
    run(*arguments, "-o", tmp_path / "page.html")
    page = Page((tmp_path / "page.html").read_text())
    assert {"h1", "svg", "table"} <= set(page.tags)
    assert expected in page.texts


def test_what_has_no_chart_is_refused():
    assert "no chart" in refusal("roofs", "--list", "--format=svg")
    assert "give --machine" in refusal("plan", "add", "rows=1", "cols=1", "--format=svg")


def test_the_page_gives_the_advice_and_the_bars_before_the_roofline():
    page = run("floor", "llama-3.1-70b", "--machine=rtx-4090", "--format=html").stdout
    parts = ["<h1>", "Next: ", "The floor of each operator", "Roofline", "<table"]
    places = [page.index(part) for part in parts]
    assert places == sorted(places)
    assert "(<code>--quant</code> or <code>--weights</code>)" in page
    page = run("floor", "gpt2", "--machine=h200", "--layouts=2", "--format=html").stdout
    assert "<code>--dp 2</code> has the highest" in page
