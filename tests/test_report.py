"""The HTML report: its figures, and the page as a real browser shows it."""

import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image
from random_models import SHAPES, TASKS, random_model
from sklearn.metrics import confusion_matrix

from alnhdl.data import Dataset, infer_layout
from alnhdl.export.drawing import draw_tree
from alnhdl.export.influence import field_influence
from alnhdl.export.report import to_html
from alnhdl.model import ArgMax, Category, Encoder, Layout, Model, Number, Tables, Test, Trees, Votes, replace
from alnhdl.netlist.cost import count_luts
from alnhdl.netlist.family import FAMILIES

XC7 = FAMILIES["xc7"]
AWKWARD = ("<script>document.title='run'</script>", '"><img src=x>', "größe\n{{ 7*7 }}", "</svg>", "&amp;")
RNG = np.random.default_rng(0)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.sources, self.texts = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def labelled(model, rows):
    return Dataset(rows, np.roll(model.predict(rows), 1, 0), model.task)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("shape", SHAPES)
def test_every_model_has_a_page(shape, task):
    images = RNG.integers(0, 256, (50, 4, 3), np.uint8)
    for rows in (images, images[:, 0]):
        model = random_model(1, shape, task, layout=infer_layout(rows))
        for data in (None, labelled(model, rows)):
            html = to_html(model, XC7, data)
            assert not re.search(r"\b(nan|inf|None)\b", " ".join(Page(html).texts))
        assert ("<img" in html) == (rows is images) and ("One of its trees" in html) == (model.kind == "aln")


def test_the_figures_are_the_models():
    rows = RNG.integers(0, 256, (300, 5))
    model = random_model(7, layout=infer_layout(rows))
    data, answers = labelled(model, rows), model.predict(rows)
    html = to_html(model, XC7, data)
    assert (
        f"<b>{np.mean(data.targets == answers):.1%}</b>" in html
        and f"<b>{count_luts(model, XC7)}</b>" in html
    )
    cells = re.findall(r"<td(?: style[^>]*)?>(\d*)</td>", html.partition("</tbody>")[0])
    assert [int(cell or 0) for cell in cells] == confusion_matrix(
        data.targets, answers, labels=model.classes
    ).ravel().tolist()


def planted(layer):
    """Class `yes` is `heat >= 3 and not (colour is red)`; `noise` is read by nothing."""
    layout = Layout(
        (Number("noise", 3, 0, 7), Number("heat", 3, 0, 7), Category("colour", 2, ("red", "blue"), 2, 2))
    )
    encoder = Encoder([Test.AT_LEAST, Test.EQUALS], [1, 2], [3, 0])
    return Model(
        "aln", "classify", layout, encoder, (layer,), Votes([3], [1], [2], [1, 0]), ArgMax(), ("no", "yes")
    )


@pytest.mark.parametrize("layer", [Trees([[2, 5]], [[[0, 0]]]), Tables([[1, 2, 0]], [0b1111_0010])])
def test_influence_finds_the_planted_rule(layer):
    matters, moves = field_influence(planted(layer), [0, 1], None)
    assert matters.tolist() == [[0, 0, 0], [0, 1, 1]] and moves.tolist() == [[0, 0, 0], [0, 1, 0]]


def test_a_tree_is_drawn_in_the_datas_terms():
    drawing = draw_tree(planted(Trees([[2, 5]], [[[0, 0]]])))
    assert [text for *_, text in drawing.gates + drawing.leaves] == ["AND", "heat ≥ 3", "colour is not red"]
    assert drawing.caption.endswith("votes for yes")
    large = planted(Trees([[2, 5]], [[[0, 0]]]))
    wide = Encoder([Test.AT_LEAST] * 900, [1] * 900, range(900))
    deep = Trees(RNG.integers(2, 1800, (1, 1024)), RNG.integers(0, 2, (1, 1023, 1)).repeat(2, 2))
    assert 2 <= len(draw_tree(replace(large, encoder=wide, layers=(deep,))).leaves) <= 24


def awkward_page():
    pixels = Layout(tuple(Number(name, 8, 0, 255) for name in AWKWARD[:4]), (2, 2))
    model = random_model(7, "trees", layout=pixels)
    model = replace(
        model, kind=AWKWARD[0], classes=AWKWARD[: len(model.classes)], training={AWKWARD[0]: AWKWARD[1]}
    )
    return to_html(model, XC7, labelled(model, RNG.integers(0, 256, (99, 4))), AWKWARD[1], AWKWARD[0])


def assert_harmless(html):
    page = Page(html)
    assert "script" not in page.tags and page.sources and all(url.startswith("data:") for url in page.sources)
    assert set(AWKWARD[:4]) <= set(page.texts)


def test_names_stay_text():
    assert_harmless(awkward_page())


@pytest.mark.full
def test_in_a_browser(tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert browser, "install chromium"
    (tmp_path / "report.html").write_text(awkward_page(), "utf-8")
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    options = [
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        f"--user-data-dir={tmp_path / 'profile'}",
        *offline,
    ]
    shot = [f"--screenshot={tmp_path / 'page.png'}", "--window-size=1000,2400", "--dump-dom"]
    command = [browser, *options, *shot, (tmp_path / "report.html").as_uri()]
    assert_harmless(subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode())
    red, _, blue = np.asarray(Image.open(tmp_path / "page.png").convert("RGB"), int).transpose(2, 0, 1)
    # Only a heat map has strong colour over so large an area, so the browser decoded and enlarged them.
    assert np.count_nonzero(red - blue > 120) > 3000
