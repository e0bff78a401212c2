import re
from io import BytesIO
from zipfile import ZipFile

import pytest
from PIL import Image
from pptx import Presentation

from signalbox.demo.script import calls
from tests.support.builders.skills import results_of, use
from tests.support.rig.world import SILENCE, rule
from tickets.db.ledger import Refusal
from worker.slides import build, outline


def encoded(kind="PNG", size=(300, 100), mode="RGB"):
    Image.new(mode, size).save(saved := BytesIO(), kind)
    return saved.getvalue()


def deck_of(text, picture=b""):
    content = text if isinstance(text, bytes) else text.encode()
    return Presentation(BytesIO(build.build(outline.parse(content), "112233", lambda _: picture)))


def test_following_the_slide_skill_yields_a_deck_that_opens(sandboxed):
    world = sandboxed.start(rules=[rule(scope="answer")])

    def bare(numbered):
        return re.sub(r"(?m)^\d+\t", "", numbered)

    def named(pattern):
        return re.search(pattern, world.model.results[0])[1]

    world.model.will(
        use("slides"),
        lambda _: calls("read_file", path=named(r"Read `(\S+)`")),
        lambda _: calls("write_file", path=named(r"outline to `(\S+)`"), content=bare(world.model.results[1])),
        lambda _: calls(named(r"4\. Call `(\w+)`"), outline=named(r"`outline` `(\S+)`"), path=named(r"`path` `(\S+)`")),
        SILENCE,
    )
    world.request("@signalbox make slides on our build times")

    assert ["make_deck" in str(each["tools"]) for each in world.model.requests[:2]] == [False, True]
    deck = Presentation(world.workspace / "scratch/out/deck.pptx")
    cover, growth, suites, _, options, _, _ = deck.slides
    assert [each.shapes.title.text for each in deck.slides] == re.findall(r"\t##? (.*)", world.model.results[1])
    assert cover.placeholders[1].text.startswith("A proposal")
    assert next(each.chart for each in growth.shapes if each.has_chart).series[0].values == (12, 15, 19, 24)
    assert growth.notes_slide.notes_text_frame.text.startswith("Say where")
    assert next(each.table for each in suites.shapes if each.has_table).cell(1, 1).text == "11.2"
    assert options.placeholders[2].text.startswith("Buy larger machines\nCuts")
    for shape in (shape for slide in deck.slides for shape in slide.shapes):
        assert 0 < shape.left < shape.left + shape.width < deck.slide_width
        assert 0 < shape.top < shape.top + shape.height < deck.slide_height


@pytest.mark.slow
def test_a_deck_takes_no_picture_from_outside_and_does_not_write_a_read_only_checkout(live):
    outside = live.folder / "private.png"
    outside.write_bytes(encoded())
    text = f"# A\n## B\n![]($SCRATCH/link.png)\n## C\n![]({outside})"
    *_, pictures, checkout = results_of(
        live,
        calls("shell", command=f"ln -s {outside} $SCRATCH/link.png"),
        calls("write_file", path="$SCRATCH/deck.md", content=text),
        calls("make_deck", outline="$SCRATCH/deck.md", path="$SCRATCH/deck.pptx"),
        calls("make_deck", outline="$SCRATCH/deck.md", path="deck.pptx"),
    )
    assert re.findall(r"Line (\d).* not a file inside the workspace", pictures) == ["2", "4"]
    assert "read-only" in checkout and not list(live.workspace.rglob("*.pptx"))


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "WEBP"])
def test_a_picture_keeps_its_shape_and_description(kind):
    picture = deck_of("# A\n## B\n![A graph](a)", encoded(kind)).slides[1].shapes[1]
    assert picture.width / picture.height == pytest.approx(3) and picture.element.xpath(".//@descr") == ["A graph"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_text_stays_text(encoding):
    text = "# <b> & 日本\a\r\n## B\r\n[x](file:///a) [y](ftp://a)\r\n```chart pie\r\nk,v\r\n=1+1,2\r\n```"
    cover, slide = deck_of(text.encode(encoding)).slides
    assert cover.shapes.title.text == "<b> & 日本" and not [
        each for each in slide.part.rels.values() if each.is_external
    ]
    workbook = next(each.chart for each in slide.shapes if each.has_chart).part.chart_workbook.xlsx_part.blob
    assert b"<f>" not in ZipFile(BytesIO(workbook)).read("xl/worksheets/sheet1.xml")


@pytest.mark.parametrize(
    ("text", "picture", "problem"),
    [
        ("", b"", "has 0 slides"),
        ("## A\n" * 61, b"", "has 61 slides"),
        ("Hello", b"", "Line 1 .* start with"),
        ("# A\n## B\n" + "- a point\n" * 20, b"", "Line 2 .* text does not fit"),
        ("## B\n|a|\n|-|\n" + "|1|\n" * 30, b"", "table does not fit"),
        (f"## B\n```\n{'x' * 200}\n```", b"", "code does not fit"),
        ("## B\n### a\n### b\n### c", b"", "Line 4 .* two"),
        ("## B\n![](a)\n\n![](b)", b"", "Line 4 .* slide of its own"),
        ("## B\n- see ![](a)", b"", "Line 2 .* line of its own"),
        ("## B\n```chart donut\n```", b"", "one of: bar"),
        ("## B\n```chart bar\n```", b"", "takes CSV"),
        ("## B\n```chart bar\nk,v\na,1,200\n```", b"", "Line 4 .* 3 cells"),
        ("## B\n```chart bar\nk,v\na,nan\n```", b"", "Line 4 .* not a plain number"),
        ("## B\n![](a)", encoded("EPS"), "not a whole PNG"),
        ("## B\n![](a)", encoded()[:60], "not a whole PNG"),
        ("## B\n![](a)", encoded(size=(6000, 6000), mode="1"), "Scale it down"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_bad_outline_is_refused_with_its_line(text, picture, problem):
    with pytest.raises(Refusal, match=problem):
        deck_of(text, picture)
