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


@pytest.mark.parametrize(("path", "allowed"), [("out/a", None), ("a", "."), ("out/../a", ".")])
def test_writing_needs_leave(evaluate, home, path, allowed):
    with pytest.raises(Error, match="may not write"):
        evaluate(f"json.write('{path}', 1)", folder=str(home), allow_write=allowed)
    assert not (home / path).exists()
