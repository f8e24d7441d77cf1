"""The prompt, and its commands."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import ClassVar

from ppl.errors import Error, Source, did_you_mean
from ppl.files.access import source_at, write_text
from ppl.job import Job, conclude, open_session, required_sources, running
from ppl.options import Options
from ppl.syntax.program import is_incomplete
from ppl.terminal.errors import report
from ppl.terminal.host import TerminalHost
from ppl.terminal.main import WRONG_PROGRAM
from ppl.terminal.workspace import Workspace

_INTRODUCTION = """\
Type a script, or build a model a line at a time:

    x ~ Normal(0, 1)
    observe(Normal(x, 1), 2.5)
    x                              shows the posterior so far
"""


class Repl:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.host = TerminalHost(sys.stdout)
        self.count = 0
        self.reset()

    def run(self) -> int:
        """From a pipe, the exit status says whether every entry succeeded."""
        if not sys.stdin.isatty():
            failures = sum(not self.handle(text) for text in _piped())
            return WRONG_PROGRAM if failures else 0
        from ppl.terminal.prompt import typed

        for text in typed(self.workspace_names, [f":{name}" for name in self.COMMANDS]):
            self.handle(text)
        return 0

    def workspace_names(self) -> set[str]:
        data = self.workspace.session.names.get("data")
        fields = [f"data.{key}" for key in data] if isinstance(data, dict) else []
        return {*self.workspace.names(), *fields}

    def handle(self, text: str) -> bool:
        """Carry out an entry or a command. Nothing that goes wrong ends the session."""
        try:
            if text.lstrip().startswith(":"):
                self._command(*text.strip()[1:].split(maxsplit=1))
            elif text.strip():
                self.count += 1
                self._enter(Source(f"<{self.count}>", text))
        except BrokenPipeError:
            raise
        except KeyboardInterrupt:
            self.host.notice("interrupted")
            return False
        except Exception as problem:
            report(problem)
            return False
        return True

    def _enter(self, source: Source) -> None:
        session = self.workspace.session
        session.warnings.clear()
        session.missing.clear()
        self.host.shown.clear()
        self.host.sampled = False
        with closing(self.host), running(session, self.options):
            value = self.workspace.enter(source)
            posterior = conclude(value, session)
        self.host.show(value, posterior, session.settings.seed)

    def _command(self, name: str = "", argument: str = "") -> None:
        if name not in self.COMMANDS:
            advice = did_you_mean(name, self.COMMANDS) or "`:help` lists the commands"
            raise Error(f"there is no command `:{name}`", help=advice)
        action, parameter = self.COMMANDS[name]
        if parameter == "FILE" and not argument:
            raise Error(f"`:{name}` needs the name of a file")
        if parameter == "FILE":
            argument = os.path.expanduser(argument.strip("'\""))
        action(self, *([argument] if parameter else []))

    def help(self, name: str) -> None:
        """list the commands, or describe a built-in"""
        if name:
            from ppl.terminal.manual import entry

            print(entry(name))
            return
        print(_INTRODUCTION)
        for command, (action, parameter) in self.COMMANDS.items():
            print(f"  {f':{command} {parameter}':16}{action.__doc__}")

    def load(self, path: str) -> None:
        """enter a file"""
        self._enter(source_at(path))

    def save(self, path: str) -> None:
        """save the definitions, the model and its last query as a program"""
        write_text(path, self.workspace.text())

    def show(self) -> None:
        """show what :save would write"""
        self.host.print(self.workspace.text().rstrip())

    def method(self, name: str) -> None:
        """set the inference method, or show it"""
        session = self.workspace.session
        if name:
            method = self.options._replace(method=name).settings(os.curdir).method
            session.settings = session.settings._replace(
                method=None if method == "auto" else method
            )
        else:
            print(session.settings.method or "auto")

    def explain(self) -> None:
        """say how the model would be inferred, and why"""
        from ppl.terminal.explanation import show_explanation

        if not self.workspace.model():
            raise Error("there is no model yet", help="start one: `x ~ Normal(0, 1)`")
        session = self.workspace.session
        job = Job(self.workspace.last_query(), Options(), self.host)
        job.session.settings, job.session.names = session.settings, session.names
        job.required = self.workspace.model()
        show_explanation(job, sys.stdout, by_steps=False)

    def undo(self) -> None:
        """take back the last definition or evidence"""
        self.workspace.undo()

    def reset(self) -> None:
        """forget everything"""
        self.workspace = Workspace(open_session(self.options, self.host, os.curdir))
        for source in required_sources(self.options):
            self.workspace.enter(source)

    def quit(self) -> None:
        """leave, as Ctrl-D does"""
        raise SystemExit(0)

    COMMANDS: ClassVar[dict[str, tuple[Callable[..., None], str]]] = {
        "help": (help, "[NAME]"),
        "undo": (undo, ""),
        "show": (show, ""),
        "load": (load, "FILE"),
        "save": (save, "FILE"),
        "method": (method, "[M]"),
        "explain": (explain, ""),
        "reset": (reset, ""),
        "quit": (quit, ""),
    }


def _piped() -> Iterator[str]:
    text = ""
    for line in sys.stdin:
        text += line
        if text.lstrip().startswith(":") or not is_incomplete(text):
            yield text
            sys.stdout.flush()
            text = ""
    yield text
