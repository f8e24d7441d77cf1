"""The manual's examples run, its links lead somewhere, and its table of limits is current.

Run this file as a script to refresh that table. test_programs.py checks the transcripts.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ppl import limits
from ppl.terminal.main import run_command

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
LIMITS = ROOT / "docs" / "limits.md"
FENCE = re.compile(r"(?ms)^```(\w*)\n(.*?)^```$")


def examples(language):
    """The blocks in that language, but for excerpts of the gallery, which has its own tests."""
    gallery = [path.read_text("utf-8") for path in ROOT.glob("programs/*/*.*ppl")]
    return [
        pytest.param(code, id=page.name)
        for page in PAGES
        for fence, code in FENCE.findall(page.read_text("utf-8"))
        if fence == language and not any(code in program for program in gallery)
    ]


def prose(page):
    return FENCE.sub("", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def limits_page():
    rows = "".join(
        f"| `{limit.variable}` | {limit.value:,} | {limit.counts} |\n"
        for limit in vars(limits).values()
        if isinstance(limit, limits.Limit)
    )
    table = r"(?m)^(\| variable .*\n.*\n)(?:\|.*\n)*"
    page, found = re.subn(table, lambda old: old[1] + rows, LIMITS.read_text("utf-8"))
    assert found == 1
    return page


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "programs", tmp_path / "programs")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("code", examples("js"))
def test_programs_run(code, folder, capsys):
    (folder / "example.ppl").write_text(code, "utf-8")
    assert run_command(["run", "example.ppl", "--seed", "1"]) == 0
    assert capsys.readouterr().out


@pytest.mark.parametrize("code", examples("python"))
def test_python_runs(code, folder):
    finished = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr


@pytest.mark.parametrize("page", [*PAGES, ROOT / "programs" / "README.md"], ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    without_code = re.sub(r"`[^`\n]*`", "", prose(page))
    for path, anchor in re.findall(r"\]\(([^:#)]*)(?:#([^)]*))?\)", without_code):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_limits_are_current():
    assert LIMITS.read_text("utf-8") == limits_page(), "run `python tests/test_docs.py`"


if __name__ == "__main__":
    LIMITS.write_text(limits_page(), "utf-8")
