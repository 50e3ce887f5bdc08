"""``symconv audit``, and the page that it writes."""

import json
import os
import sys
from html import unescape
from html.parser import HTMLParser

import numpy as np
import pytest

SLANTED = "net = sc.Conv(weights=[1, 2, 3], padding='same')"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.ids, self.text = [], [], [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]
        self.ids += [value for name, value in attributes if name == "id"]

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def no_matplotlib(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)


def test_one_page_that_needs_no_network(symconv, tmp_path):
    pytest.importorskip("matplotlib")
    np.save("signal.npy", np.random.default_rng(0).random(40))
    run = symconv("audit mine.py:net --shape 16 --images signal.npy -o page.html", SLANTED)
    assert run.status == 0 and "Is it causal" in run.out and run.out.endswith("Wrote page.html.\n")
    assert {path.name for path in tmp_path.iterdir()} - {"__pycache__"} == {"mine.py", "signal.npy", "page.html"}
    page = Page(tmp_path / "page.html")
    assert all(link.startswith("data:image/png") or link[1:] in page.ids for link in page.links)
    assert page.tags.count("img") > 10 and "script" not in page.tags and "could not be drawn" not in page.text
    order = ["Is it causal", "Receptive field", "Witness", "Fix", "On your own data"]
    assert sorted(order, key=page.text.index) == order


def test_the_python_on_the_page_asks_the_same(symconv, tmp_path, no_matplotlib):
    source = "import numpy\ndef net(x):\n    return numpy.maximum(x[:-1:2], x[1::2]).astype('uint8') >> (x[0, 0] >> 9)"
    answers = json.loads(symconv("audit mine.py:net --shape 16,3 --json", source).out)["answers"]
    blocks = (tmp_path / "audit.html").read_text(encoding="utf-8").split("<code>")[1:]
    for answer, block in zip(answers, blocks, strict=True):
        scope = {}
        exec(f"{source}\nmodel = net\n{unescape(block.split('</code>')[0])}", scope)
        assert scope["result"].verdict == answer["result"]["verdict"]


def test_names_stay_text(symconv, tmp_path):
    pytest.importorskip("torch")
    name = "<script>alert(1)</script>$\\\\nope$&amp;"
    source = f"import torch\nnet = torch.nn.Sequential()\nnet.add_module('{name}', torch.nn.Conv1d(1, 1, 3))"
    np.save("signal.npy", np.random.default_rng(0).random((1, 1, 40)))
    assert symconv("audit mine.py:net --shape 1,1,16 --images signal.npy", source).status == 0
    page = Page(tmp_path / "audit.html")
    assert "script" not in page.tags and page.text.count(name.replace("\\\\", "\\")) > 2
    assert "could not be drawn" not in page.text


def test_a_missing_extra_is_named(symconv, tmp_path, no_matplotlib):
    run = symconv("audit mine.py:net --shape 16", SLANTED)
    page = Page(tmp_path / "audit.html")
    assert run.status == 0 and "'plot' extra" in run.out and "'plot' extra" in page.text and "Witness" in page.text


def test_a_failed_write_leaves_the_old_page(symconv, tmp_path, monkeypatch, no_matplotlib):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "audit.html").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    run = symconv("audit mine.py:net --shape 16", SLANTED)
    assert run.status == 2 and "No space left" in run.err and (tmp_path / "audit.html").read_text() == "old"
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o nowhere/page.html", "not a folder"),
        ("-o mine.py", "is not replaced"),
        ("-o .", "is not replaced"),
        ("--output page.html", "-o page.html"),
        ("--images missing.png", "no file or folder"),
        ("--shape 0", "--shape"),
    ],
)
def test_a_mistake_writes_nothing(symconv, tmp_path, options, message):
    run = symconv(f"audit mine.py:net {options}", SLANTED)
    assert run.status == 2 and message in run.err and not list(tmp_path.glob("*.html"))
