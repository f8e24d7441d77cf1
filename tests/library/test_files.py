"""A program reads only under its folder, and writes only where it is allowed to."""

import pytest

from ppl.errors import Error


@pytest.fixture
def home(tmp_path, monkeypatch):
    (tmp_path / "private.json").write_text("1")
    home = tmp_path / "home"
    (home / "out").mkdir(parents=True)
    (home / "t.csv").write_text("x,y\n1,a\n2,b\n")
    (home / "link.json").symlink_to(tmp_path / "private.json")
    monkeypatch.chdir(home / "out")
    return home


def test_reading(evaluate, home):
    assert evaluate("readCSV('t.csv').x", folder=str(home)) == [1, 2]
    assert evaluate("csv.read('t.csv')[1]", folder=str(home)) == ["1", "a"]


@pytest.mark.parametrize("path", ["../private.json", "link.json", "{}/../private.json"])
@pytest.mark.parametrize("reader", ["readJSON", "readCSV", "json.read", "csv.read"])
def test_other_files_are_out_of_reach(evaluate, home, reader, path):
    with pytest.raises(Error, match="may not read"):
        evaluate(f"{reader}('{path.format(home)}')", folder=str(home))


def test_writing(evaluate, home):
    program = """
        json.write('out/a.json', {k: [1, 2]});
        csv.write('out/a.csv', [{a: '=1+1', b: -2}, {a: 'x,y', b: '-3'}]);
        csv.writeJoint(Infer(() => ({c: flip(0.5)})), 'out/b.csv');
        json.read('out/a.json')"""
    assert evaluate(program, folder=str(home), allow_write=str(home / "out")) == {"k": [1, 2]}
    assert (home / "out/a.csv").read_text() == 'a,b\n\'=1+1,-2\n"x,y",-3\n'
    assert sorted((home / "out/b.csv").read_text().split()) == ["c,prob", "false,0.5", "true,0.5"]


def test_writing_line_by_line(evaluate, home):
    program = """const file = csv.open('a.csv');
        csv.writeLine('t,,"h,i"', file); csv.writeLine([1, '=2'], file); csv.close(file);
        csv.writeDistTable(Delta({v: {a: 3}}), 'name,value', 'b.csv')"""
    for _ in range(2):
        evaluate(program, folder=str(home), allow_write=str(home))
    assert (home / "a.csv").read_text() == 't,,"h,i"\n1,\'=2\n'
    assert (home / "b.csv").read_text() == "name,value,prob\na,3,1\n"
    with pytest.raises(Error, match="may not write"):
        evaluate("csv.writeLine('x', '../t.csv')", folder=str(home / "out"), allow_write=".")


@pytest.mark.parametrize(("path", "allowed"), [("out/a", None), ("a", "."), ("out/../a", ".")])
def test_writing_needs_leave(evaluate, home, path, allowed):
    with pytest.raises(Error, match="may not write"):
        evaluate(f"json.write('{path}', 1)", folder=str(home), allow_write=allowed)
    assert not (home / path).exists()
