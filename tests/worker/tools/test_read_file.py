from io import BytesIO

from PIL import Image

TOKEN = "gh" + "p_" + "Zk3vQ8mN1xT7bR5cW9yL2dF6hJ4sA0pE8uGi"


def test_lines_are_numbered_and_a_range_is_given_in_any_of_the_usual_ways(tools):
    tools.put("five", "a\r\nb\r\n\r\nd\r\ne")
    cases = [
        ({}, "1\ta\n2\tb\n3\t\n4\td\n5\te"),
        ({"start_line": 2, "end_line": 3}, "2\tb\n3\t\n[the file has 5 lines]"),
        ({"offset": 2, "limit": 1}, "2\tb\n[the file has 5 lines]"),
        ({"offset": 0, "limit": "1"}, "1\ta\n[the file has 5 lines]"),
        ({"startLine": 4, "endLine": 99}, "4\td\n5\te"),
        ({"start_line": -2, "end_line": -1}, "4\td\n5\te"),
        ({"start_line": 6}, "[nothing to show: the file has 5 lines]"),
        ({"start_line": 3, "end_line": 2}, "Error: end_line (2) is before start_line (3)."),
    ]
    assert [(given, tools("read_file", path="five", **given)) for given, _ in cases] == cases


def test_a_long_file_is_read_a_page_at_a_time_with_nothing_lost(tools):
    tools.put("long", "".join(f"é{number}\n" for number in range(1, 2_001)))
    page, _, footer = tools("read_file", path="long").rpartition("[")
    following = page.count("\n") + 1
    assert footer == f"the file has 2000 lines; go on with start_line={following}]" and len(page.encode()) > 15_800
    rest = tools("read_file", path="long", start_line=following)
    assert page + rest == "".join(f"{number}\té{number}\n" for number in range(1, 2_001))
    tools.put("wide", "é" * 20_000 + "\nb\n")
    assert tools("read_file", path="wide").endswith("é[line cut]\n[the file has 2 lines; go on with start_line=2]")
    tools.put("wide", " ".join(map(str, range(9_000))))
    seen = tools("read_file", path="wide").removeprefix("1\t").removesuffix("[line cut]")
    assert "first page" in tools("write_file", path="wide", content=seen)


def test_a_secret_is_masked_although_numbers_or_a_range_part_it_from_its_name(tools):
    tools.put("pod.yaml", "- name: DB_PASSWORD\n  value: q7Zr2mXv9Lk4Tw8B\n")
    tools.put("wide", "x " * 7_935 + TOKEN + " x" * 100)
    assert tools("read_file", path="pod.yaml", start_line=2) == "2\t  value: [redacted]\n"
    assert TOKEN[:8] not in tools("read_file", path="wide")
    assert "how you are shown a secret" in tools("write_file", path="copy.yaml", content="  value: [redacted]\n")


def test_a_folder_is_listed_and_a_missing_file_names_the_near_ones(tools, tmp_path):
    (tools.files / "out").symlink_to(tmp_path)
    tools.workspace.prepare_mount_point()
    for number in range(502):
        (tools.workspace.scratch / f"{number:03}.log").touch()
    assert tools("read_file", path=".") == tools("read_file", path="/workspace") == ".gitignore\nout\nsrc/\ntop.py"
    assert tools("read_file", path="src/") == "app.py"
    assert tools("read_file", path="$SCRATCH").endswith("\n499.log\n[2 more; go on with start_line=501]")
    assert "not a file inside the workspace" in tools("read_file", path="out")
    for wrong in ("app.py", "src/App.py", "src/app.ts", "lib/apps.py"):
        assert tools("read_file", path=wrong) == f"Error: {wrong}: No such file or directory. Did you mean: src/app.py"
    assert tools("read_file", path="$SCRATCH/a/007.log").endswith("Did you mean: $SCRATCH/007.log")
    assert tools("read_file", path="/shared/007.log") == tools("read_file", path="$SCRATCH/007.log")
    assert tools("read_file", path="zebra") == "Error: zebra: No such file or directory."


def test_an_image_is_shown_whatever_its_name_and_a_broken_one_is_refused_by_name(tools):
    Image.new("RGB", (4_000, 100)).save(picture := BytesIO(), "PNG")
    tools.put("shot", picture.getvalue() + bytes(6_000_000))  # more than a text file may have
    tools.put("broken.png", picture.getvalue()[:60])
    tools.put("pointer.png", "version https://git-lfs.github.com/spec/v1\n")
    outcome = tools.outcome("read_file", {"path": "shot"})
    assert outcome.text == "shot is shown at 2000 by 50 pixels." and outcome.images[0].data.startswith(b"\x89PNG")
    Image.new("L", (100, 5_000)).save(tools.files / "page.png")
    part = tools("read_file", path="page.png", start_line=4_001)
    assert part.startswith("Rows 4,001 to 5,000 of page.png are shown at 100 by 1000 pixels.")
    assert tools("read_file", path="broken.png").startswith("Error: broken.png is damaged")
    assert tools("read_file", path="pointer.png").startswith("1\tversion")
