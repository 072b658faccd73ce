import os
import re
import shutil
import sys
from dataclasses import fields

import pytest
from typer.testing import CliRunner

import retrieval
from retrieval.cli.app import COMMANDS, app
from tests.scenes import edited, fill, jpeg, write


@pytest.fixture
def library(index, photos):
    paths = [write(photos / f"{seed}.jpg", jpeg(seed)) for seed in range(3)]
    index.sync(photos)
    edited(1).save(photos.parent / "crop.png")
    edited(9).save(photos.parent / "stranger.png")
    return paths


@pytest.mark.parametrize("name", COMMANDS)
def test_each_commands_help_shows_an_example_and_no_python_types(name):
    text = CliRunner().invoke(app, [name, "--help"]).output
    assert f"retrieve {name}" in text.split("Example")[1]
    assert not re.search(r'<(str|int|float|list|path)|\{(?!")', text, re.IGNORECASE)  # braces only in JSON


def test_the_list_of_commands_cuts_no_summary_short():
    assert "..." not in CliRunner().invoke(app, ["--help"], terminal_width=78).output.split("Commands:")[1]


def test_version_and_completion(retrieve):
    assert retrieve("--version").out.split() == ["retrieval", retrieval.__version__]
    completed = retrieve(_RETRIEVE_COMPLETE="complete_bash", COMP_WORDS="retrieve que", COMP_CWORD="1")
    assert completed.out.split() == ["query"]


def test_index_reports_in_words_and_in_json(retrieve, photos, tmp_path):
    write(photos / "a.jpg", jpeg(1))
    write(photos / "notes.txt", b"notes")
    bad = write(photos / "bad.jpg", b"junk")
    first = retrieve("index", "photos", RETRIEVAL_INDEX="elsewhere")
    assert all(words in first.out for words in ("1 added", "1 .txt", str(tmp_path / "elsewhere")))
    assert bad in first.err
    (report,) = retrieve("index", "--json", "--index", "elsewhere").rows
    assert {"added": 0, "updated": 0, "moved": 0, "removed": 0, "unchanged": 1, "offline": []}.items() <= report.items()
    assert report["skipped"] == [{"path": bad, "reason": "not a picture in a known format"}]
    shutil.rmtree(photos)
    offline = retrieve("index", "--quiet", "--index", "elsewhere")
    assert (offline.out, "--prune" in offline.err) == ("", True)


def test_query_prints_a_table_or_says_that_nothing_matched(retrieve, library):
    lines = retrieve("query", "crop.png", "stranger.png").out.splitlines()
    assert (lines[0], lines[1].split()[0], lines[3:]) == ("crop.png", "kind", ["stranger.png", "  No match."])
    assert lines[2].endswith(library[1])


def test_query_answers_each_input_in_order_even_if_one_fails(retrieve, library):
    arguments = ["crop.png", "missing.jpg", "-", "photos", "--id", library[0], "--json"]
    rows = retrieve("query", *arguments, stdin=jpeg(2), status=1).rows
    inside = [os.path.join("photos", f"{seed}.jpg") for seed in range(3)]
    assert [row["query"] for row in rows] == ["crop.png", "missing.jpg", "-", *inside, library[0]]
    assert rows[1].keys() == {"query", "error"}
    assert list(rows[0]["results"][0]) == [field.name for field in fields(retrieval.Hit)]
    assert [[hit["kind"] for hit in row["results"]] for row in rows[2:]] == [["identical"], *[["self"]] * 3, []]
    assert retrieve("query", *arguments, "--workers", 1, stdin=jpeg(2), status=1).rows == rows


def test_query_options_reach_the_search(retrieve, library, index):
    options = ["--region", "0,0,200,150", "--effort", "fast", "--all", "--top", 2, "--under", "photos", "--skip-self"]
    expected = index.query(library[1], region=(0, 0, 200, 150), effort="fast", candidates=True, top=2, skip_self=True)
    assert retrieve("query", library[1], *options, "--json").rows[0]["results"] == [hit.to_json() for hit in expected]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_file_names_stay_text(retrieve, photos):
    path = write(photos / os.fsdecode("[red]写\n\x1b[2J".encode() + b"\xff.jpg"), jpeg(1))
    retrieve("index", photos)
    for arguments in (["list"], ["query", path]):
        assert retrieve(*arguments).out.endswith("[red]写\\n\\x1b[2J\\xff.jpg\n")
    assert retrieve("list", PYTHONIOENCODING="ascii").out.endswith("[red]\\u5199\\n\\x1b[2J\\xff.jpg\n")
    assert retrieve("list", "--json").rows[0]["id"] == path


def test_upkeep_commands(retrieve, photos):
    fill(photos, range(2))
    fill(photos / "sub", range(2, 4))
    retrieve("index", photos)
    assert retrieve("remove", "photos/000.pgm", "photos/sub/", "--json").rows[0]["removed"] == 3
    assert "not in the index" in retrieve("remove", "photos/sub", status=1).err
    photos.rename(moved := photos.with_name("moved"))
    assert retrieve("relocate", "photos", "moved", "--json").rows == [{"moved": 1}]
    assert "Compacted" in retrieve("compact").out
    assert retrieve("merge", "index_data", "--index", "joined", "--json").rows == [{"merged": 1, "images": 1}]
    assert retrieve("index", "--index", "joined", "--json").rows[0]["added"] == 0
    assert retrieve("list", "--index", "joined").out.splitlines() == [str(moved / "001.pgm")]
    assert {"images", "features", "bytes", "format"} <= retrieve("info", "--json").rows[0].keys()
    assert str(moved) in retrieve("info").out
    assert "sound" in retrieve("check").out


def test_check_fails_on_a_flipped_byte(retrieve, index):
    index.add(jpeg(1), metadata="a note to find")
    index.close()
    (file,) = index.path.rglob("data.mdb")
    file.write_bytes(file.read_bytes().replace(b"a note to find", b"a note to fine"))
    assert retrieve("check", "--json", status=1).rows[0]["ok"] is False


@pytest.mark.parametrize(
    ("call", "status", "words"),
    [
        ("query a.jpg", 1, "retrieve index"),
        ("index", 1, "retrieve index"),
        ("list", 1, "no index"),
        ("info", 1, "--index"),
        ("duplicates .", 2, "retrieve duplicates --under ."),
        ("pairs .", 2, "retrieve pairs --root ."),
        ("list *.jpg", 2, "retrieve list --under DIR"),
        ("remove a.jpg", 1, "no index"),
        ("merge missing", 1, "no index"),
        ("index mistyped", 1, "does not exist"),
        ("index --prune", 2, "PATH"),
        ("query", 2, "IMAGE"),
        ("query a.jpg --region 1,2,3", 2, "X,Y,W,H"),
        ("query a.jpg b.jpg --group-by=", 2, "group_by"),
        ("query a.jpg --missing --part-id 1", 2, "--part-id"),
        ("stitch a.jpg b.jpg --out panorama", 2, "cannot tell a format"),
        ("match a.jpg b.jpg --warp aligned.gif", 2, "cannot tell a format"),
    ],
)
def test_a_mistake_gets_one_line_and_makes_no_index(retrieve, tmp_path, call, status, words):
    (line,) = retrieve(*call.split(), status=status).err.splitlines()
    assert words in line
    assert not (tmp_path / "index_data").exists()


def test_an_empty_folder_is_no_error_and_training_needs_a_new_index(retrieve, photos):
    assert "No pictures" in retrieve("index", photos).err
    assert "new index" in retrieve("index", photos, "--train", status=2).err


def test_warmup_needs_no_index(retrieve, tmp_path):
    assert "ready" in retrieve("warmup").out
    assert not any(tmp_path.iterdir())


def test_advice_fits_the_reason_that_a_query_cannot_be_read(retrieve, library, tmp_path):
    write(tmp_path / "junk.jpg", b"junk")
    lines = retrieve("query", "junk.jpg", "typo.jpg", "-", stdin=b"", status=1).err.splitlines()
    for line, words in zip(lines, ("viewer", "spelling", "pipe"), strict=True):
        assert words in line


def test_an_empty_answer_says_when_nothing_was_looked_at(retrieve, photos):
    retrieve("index", photos)
    for command in ("list", "duplicates", "pairs"):
        assert "holds no images" in retrieve(command).err
    assert "check its name" in retrieve("query", "-", "--under", "typo", "--quiet", stdin=jpeg(1)).err
    assert "check its name" in retrieve("list", "--under", "typo").err
    assert "retrieve index photos" in retrieve("list", "--under", "photos").err


def test_no_match_is_told_from_a_filter_that_admits_nothing(retrieve, index):
    index.add(jpeg(1), "mug", {"sku": "17"})
    for where, is_empty in ('{"sku": 17}', True), ('{"sku": "17"}', False):
        done = retrieve("query", "-", "--where", where, stdin=jpeg(2))
        assert "No match" in done.out
        assert ("No image passes --where" in done.err) == is_empty
