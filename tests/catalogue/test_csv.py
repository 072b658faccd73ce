"""CSV files as shops and spreadsheets save them."""

import csv
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from retrieval import ArgumentError, PathError
from retrieval.catalogue.reading import read_catalogue
from tests.scenes import edited, jpeg, write

CLEAN = "image,id,name,price\na.jpg,007,Café noir,4.5\nb.jpg,8,Tea,1200\n"
ITEMS = [("a.jpg", "007", {"name": "Café noir", "price": 4.5}), ("b.jpg", "8", {"name": "Tea", "price": 1200})]


@pytest.fixture
def read(photos):
    def read(text, saved_as="utf-8", /, **options):
        return read_catalogue(write(photos / "shop.csv", text.encode(saved_as)), **options)

    return read


def column(read, cells, separator=";", **options):
    """As JSON, which tells 1 from 1.0 and from true."""
    quoted = [cell.replace('"', '""') for cell in cells]
    catalogue = read(
        f"image{separator}x\n" + "".join(f'{n}{separator}"{c}"\n' for n, c in enumerate(quoted)), **options
    )
    return json.dumps([item.metadata.get("x") for item in catalogue.items])


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").rstrip(),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("é", "e\u0301"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("4.5", "4,50 €").replace("1200", "1.200 €"),
        'Spring stock; "new,,\n,,,\n' + CLEAN.replace("image,id", "Image,ID").replace("\n", ",\n\n") + ",,,\n  \n",
    ],
)
def test_every_way_of_saving_reads_the_same(read, photos, text):
    items, bad_rows, warnings = read(text)
    assert [item[1:] for item in items] == [(str(photos / name), *rest) for name, *rest in ITEMS]
    assert bad_rows == warnings == []


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["4", "-0.5", "", "0", ".5", "1.2E+03", "−3"], [4, -0.5, None, 0, 0.5, 1200.0, -3]),
        (["1,234.5", "1,000", "12"], [1234.5, 1000, 12]),
        (["1\xa0234,5", "1,000", "0,125"], [1234.5, 1.0, 0.125]),
        (["$4.99", "-$1,000.00"], [4.99, -1000.0]),
        (["４．５０", "－１，２００", "￥１２"], [4.5, -1200, 12]),
        (["００１２３", "４５６"], None),
        (["TRUE", "false"], [True, False]),
        (['["red", 4]', "[]"], [["red", 4], []]),
        (["4.5", "n/a", "#DIV/0!", "NaN"], [4.5, "n/a", "#DIV/0!", "NaN"]),
        (["00123", "456"], None),
        (["4006381333931", "96385074"], None),
        (["12E3", "1e5", "1_000", "inf", "+4930123", "1.2.3", "2024-01-31", "9" * 5000], None),
        (["1984", "Emma", "Dune"], None),
        (["$4", "€4"], None),
        (["[new] mug", "[1]"], None),
    ],
)
def test_a_column_gets_its_type(read, cells, values):
    assert column(read, cells) == json.dumps(values or cells)


@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=5),
    st.sampled_from([",.", ".,", " ,", "'.", ("", "."), ("", ",")]),
    st.sampled_from(",;\t"),
)
def test_prices_in_any_locale_are_read_back(tmp_path_factory, cents, marks, separator):
    path = tmp_path_factory.getbasetemp() / "prices.csv"
    cells = [f"{n / 100:,.2f}".translate({ord(","): marks[0], ord("."): marks[1]}) for n in cents]
    with open(path, "w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([("image", "price"), *enumerate(cells)])
    assert [item.metadata["price"] for item in read_catalogue(path).items] == [n / 100 for n in cents]


def test_a_number_that_may_mean_two_things_is_not_guessed(read):
    for cell, separator in (("1.234", ";"), ("1,234", ";"), ("1,234", ",")):
        with pytest.raises(ArgumentError, match=f"line 3: x '{cell}' may be .*--decimal"):
            column(read, ["5", cell], separator)
    assert column(read, ["1.234"], ",") == column(read, ["1.234"], decimal=".") == "[1.234]"
    assert (column(read, ["1.234"], decimal=","), column(read, ["1.234"], text="X")) == ("[1234]", '["1.234"]')
    assert read("image;kg;price\na;1,250;4,5").items[0].metadata == {"kg": 1.25, "price": 4.5}
    with pytest.raises(ArgumentError, match=r"may be 1\.25 or 1250"):
        read('image,kg,sizes\na,1.250,"38,40"')


def test_another_encoding_must_be_named(read):
    for encoding, line in (("cp1252", 2), ("utf-16", 1)):
        with pytest.raises(ArgumentError, match=f"line {line}: .*--encoding"):
            read(CLEAN, encoding)
        assert read(CLEAN, encoding, encoding=encoding).items[0].metadata == ITEMS[0][2]


def test_columns_can_have_other_names(read, photos):
    (item,) = read("SKU,Image Src\n12,sub\\a.jpg", image_column="image src", id_column="sku").items
    assert item[1:] == (str(photos / "sub" / "a.jpg"), "12", {"SKU": "12"})


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("", {}, "no column 'image'"),
        ("photo,price\na,1", {}, "begins with 'photo,price'"),
        ("image,Price,price\na,1,2", {}, "2 columns are named 'price'"),
        (CLEAN, {"text": ["cost"]}, "no column 'cost'"),
        (CLEAN, {"decimal": ";"}, "decimal must be"),
        (CLEAN, {"encoding": "base64"}, "no encoding"),
    ],
)
def test_a_fault_of_the_whole_file_is_an_error(read, text, options, words):
    with pytest.raises(ArgumentError, match=words):
        read(text, **options)


def test_bad_rows_are_named_and_the_others_added(index, photos):
    write(photos / "a.jpg", jpeg(1)), write(photos / "b.jpg", jpeg(2)), write(photos / "flat.pgm", b"P5 1 1 255\n\0")
    rows = [
        "image,id,name,price",
        'a.jpg,mug,"Two\nlines",4',
        "gone.jpg,x,Gone,1",
        'b.jpg,open,"12 inch,2',
        "b.jpg,,Plate,n/a",
        'b.jpg,mug,"Again",3',
        "b.jpg,y,Salt, fine,3",
        ",total,,10",
        "https://example.com/c.jpg,z,Far,1",
        "flat.pgm,flat",
    ]
    report = index.add_csv(write(photos / "shop.csv", "\n".join(rows).encode()))
    causes = {4: "gone.jpg", 5: "quotes", 7: "line 2 has the id", 8: "5 cells", 9: "no picture", 10: "download"}
    assert [line for line, reason in report.skipped if causes[line] in reason] == list(causes)
    assert (report.added, [line for line, _ in report.warnings]) == (3, [6, 11, 11])
    assert {record.id: record.metadata for record in index.records()} == {
        "mug": {"name": "Two\nlines", "price": 4},
        str(photos / "b.jpg"): {"name": "Plate", "price": "n/a"},
        "flat": {},
    }
    assert [hit.id for hit in index.query(edited(1), where={"price": {"$lt": 5}})] == ["mug"]
    assert index.thumbnail("mug") and not index.thumbnail(photos / "b.jpg")
    index.add_csv(write(photos / "new photos.csv", b"image,id\nb.jpg,mug"))
    assert index.query(edited(2), where={"price": 4})[0].id == "mug"
    with pytest.raises(PathError, match="retrieve index"):
        index.add_csv(photos)


def test_the_command_makes_an_index_only_for_a_file_that_it_reads(retrieve, photos, tmp_path):
    write(photos / "a.jpg", jpeg(1)), write(photos / "shop.csv", CLEAN.encode())
    assert "retrieve index" in retrieve("add", "photos/a.jpg", status=2).err
    assert not (tmp_path / "index_data").exists()
    added = retrieve("add", "photos/shop.csv", "--text", "price", status=1)
    assert "1 added, 1 skipped" in added.out and "shop.csv, line 3: " in added.err
    assert retrieve("list", "--where", '{"price": "4.5"}').out == "007\n"
