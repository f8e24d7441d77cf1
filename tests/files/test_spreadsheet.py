"""However a table was saved, it reads the same, or the message names the row and column."""

import pytest

import ppl
from ppl.errors import Error
from ppl.files import spreadsheet
from ppl.files.data import read_data
from ppl.interpreter.values import Missing

CLEAN = "name,height,smoker\nAnn,1.5,true\nZoë,,false\n李,1200.25,true\n"
TABLE = {
    "name": ["Ann", "Zoë", "李"],
    "height": [1.5, None, 1200.25],
    "smoker": [True, False, True],
}
FORMS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "no final newline": CLEAN.rstrip(),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "points in thousands": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "commas in thousands": CLEAN.replace("1200.25", '"1,200.25"'),
    "Excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "quoted": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "quoted and padded": '"' + CLEAN.replace(",", '" , "').replace("\n", '"\n"')[:-1],
    "padding": CLEAN.replace(",", " ,  "),
    "blank rows": CLEAN.replace("\n", "\n\n,,\n"),
    "empty last column": CLEAN.replace("\n", ",\n"),
    "title": "Heights\n" + CLEAN,
    "title in a sheet": "Heights,,\n,,\n" + CLEAN,
    "title with commas": "Heights, by name, in metres\n\n" + CLEAN,
    "notes": "Heights\nBy Ann, in May\n" + CLEAN,
    "capitals": CLEAN.replace("true", "TRUE").replace("false", "False"),
    "NA": CLEAN.replace(",,", ",NA,"),
}


@pytest.fixture
def read(tmp_path):
    def read(text, name="table.csv", warn=pytest.fail):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_data(str(tmp_path / name), warn)

    return read


@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_the_same_table(read, form):
    table = read(FORMS[form])
    cells = {k: [None if type(c) is Missing else c for c in column] for k, column in table.items()}
    assert repr(cells) == repr(TABLE)


@pytest.mark.filterwarnings("ignore")  # Of the empty cell, and of such short runs.
def test_every_form_gives_the_same_posterior(tmp_path):
    model = ppl.Model(
        """const level = mem((name) => normal(0, 5)); const gap = normal(0, 1);
        for (const r of rows(data))
          observe(Normal(level(r.name) + (r.smoker ? gap : 0), 500), r.height);
        return {gap, li: level('李')}""",
        method="nuts",
        samples=400,
        seed=1,
    )
    answers = set()
    for text in FORMS.values():
        (tmp_path / "table.csv").write_bytes(text.encode())
        answers.add(model.run(data=tmp_path / "table.csv").to_pandas().to_csv())
    assert len(answers) == 1


@pytest.mark.parametrize("delimiter", [",", ";"])
@pytest.mark.parametrize(
    "ending",
    [
        *("a,1,2.5", '"a, b",1,2.5', 'a,"1",2.5', 'a, "1",2.5', "a,1.5,2", "a,1,", "a,NA,inf"),
        *(
            "a,1,nan",
            "a,x,2",
            "a,1",
            "a,1,2,3",
            ",,",
            "\na,,2",
            '"a\nb",,2',
            "Total,1,2",
            "a,1_0,2",
        ),
    ],
)
def test_a_long_table_is_read_as_a_short_one(read, monkeypatch, delimiter, ending):
    rows = "".join(f"n{k},{k},{k}.25\n" for k in range(500))
    text = f"Title\n\nname,k,x\n{rows}{ending}\n".replace(",", delimiter)

    def outcome():
        warnings = []
        try:
            table = read(text, warn=warnings.append)
        except Error as error:
            return str(error)
        cells = [(c.row,) if type(c) is Missing else c for each in table.values() for c in each]
        return list(table), repr(cells), warnings

    by_row = outcome()
    monkeypatch.setattr(spreadsheet, "_BULK", 1000)
    if ending in ("a,1,2.5", "a,1,"):
        split = spreadsheet._split
        monkeypatch.setattr(spreadsheet, "_split", lambda text, *rest: split(text[:1000], *rest))
    assert outcome() == by_row


@pytest.mark.parametrize(
    ("text", "table"),
    [
        ("x\n1,5\n2,25\n3\n", {"x": [1.5, 2.25, 3]}),
        ("Title\nx\n1\n2\n", {"x": [1, 2]}),
        ("Title\n\nx\n1\n2\n", {"x": [1, 2]}),
        ("word\na\nb\n", {"word": ["a", "b"]}),
        ("x;y\n1,250;2\n", {"x": [1.25], "y": [2]}),
        ('x,y\n"1,250",2.5\n', {"x": [1250], "y": [2.5]}),
        (",x\n0,5\n1,6\n", {"column1": [0, 1], "x": [5, 6]}),
        ("land,1990\nPeru,2\n", {"land": ["Peru"], "1990": [2]}),
        ("id,tags\n1_0,a;b\n2_0,c;d\n", {"id": ["1_0", "2_0"], "tags": ["a;b", "c;d"]}),
        ("a,b\nx,y\n\np,q\nr,1\n", {"a": ["x", "p", "r"], "b": ["y", "q", "1"]}),
        ("x,y\n", {"x": [], "y": []}),
    ],
)
def test_odd_tables(read, text, table):
    assert read(text) == table


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,2\n3\n", "row 3 .* ends before column `y`"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "row 2 .* column 4"),
        ('x,y\n"1,250",2\n', "`1,250` in row 2, column `x` .* ambiguous"),
        ("x;y\n1.250;2,5\n", "`1.250` in row 2, column `x` .* ambiguous"),
        ("1,2\n3,4\n", "row 1 .* names of the columns"),
        ("x,x\n1,2\n", "two columns `x`"),
        ('x,y\n1,2\n3,"4\n5,6\n', "row 3 .* cannot be read"),
        ("\n\n", "is empty"),
        ("name\nZoë\n".encode("latin-1"), "not UTF-8"),
    ],
)
def test_doubtful_tables_are_refused(read, text, message):
    with pytest.raises(Error, match=message):
        read(text)


def test_strays_and_totals_are_reported(read):
    warnings = []
    table = read("who,x\na,1\nb,2 kg\nc,3\nTotal,6\n", warn=warnings.append)
    assert table["who"] == ["a", "b", "c"]
    assert "row 5" in warnings[0] and "`2 kg` in row 3, column `x`" in warnings[1]


def test_an_empty_cell_knows_its_place(read):
    assert "row 5, column `y`" in read("Title\nx,y\n1,2\n\n3,\n")["y"][1].error().message
    assert "row 2, column `y`" in read('{"y": [1, null]}', "a.json")["y"][1].error().message


@pytest.mark.parametrize(
    ("text", "message"), [('{"a": 1,\n "b": }', r"a.json:2:7"), ('{"a": 1, "a": 2}', "two fields")]
)
def test_bad_json(read, text, message):
    with pytest.raises(Error, match=message):
        read(text, "a.json")
