"""The help, and the manual's pages, say what the commands do."""

import re
import shlex

import click

from driftgate import __version__
from driftgate.cli.main import driftgate
from driftgate.spec.suite import suite_schema
from tests.support.process import ROOT

CLI = (ROOT / "docs/cli.md").read_text(encoding="utf-8")
REPORTS = (ROOT / "docs/reports.md").read_text(encoding="utf-8")


def section(page, title):
    return page.split(f"\n## {title}\n")[1].split("\n## ")[0]


def first_column(text):
    cells = re.findall(r"^\| (.+?) \|", text, re.MULTILINE)
    return [name for cell in cells for name in re.findall(r"`([^` ]+)[^`]*`", cell)]


def test_every_example_parses():
    helps = {name: command.epilog for name, command in driftgate.commands.items()}
    assert [name for name, text in helps.items() if f"driftgate {name}" not in text] == []
    blocks = re.findall(r"```sh\n(.*?)```", CLI + REPORTS, re.DOTALL)
    for line in re.findall(r"\bdriftgate ([^\n#&>]+)", "\n".join([*helps.values(), *blocks])):
        name, *arguments = shlex.split(line.removeprefix("eval "))
        command = driftgate.commands[name]
        _, left_over, _ = command.make_parser(click.Context(command)).parse_args(arguments)
        assert left_over == []


def test_the_reports_page_has_every_file_and_key(project, model):
    agent = "{agent: llm://gpt-4o-mini, system_prompt: Say yes.}"
    case = "{id: a, asserts: [{type: contains, value: 'yes'}]}"
    project.write("evals/s.yaml", f"name: s\nagent: {agent}\nsamples: 2\ncases: [{case}]\n")
    model.answer = lambda body: body["messages"][0]["content"]
    project.run("run", expect=0)
    project.run("bless", expect=0)
    project.edit("evals/s.yaml", "Say yes", "Say no")

    results = project.run("run", "--json", "--out", "out", expect=1).json

    files = {"texts.json.gz", *(file.name for file in (project.path / "out").glob("[!.]*"))}
    assert sorted(first_column(section(REPORTS, "The bundle"))) == sorted(files)
    parts = [results[name][0] for name in ("cases", "causes", "findings")]
    keys = [key for part in (results, *parts, results["suites"][0]["pass_rate"]) for key in part]
    assert sorted(first_column(section(REPORTS, "`results.json`"))) == sorted(keys)


def test_version_and_schema(project):
    assert project.run("--version", expect=0).stdout == f"driftgate {__version__}\n"
    assert project.run("schema", expect=0).json == suite_schema()


def test_the_list_of_commands_is_true_and_loads_none_of_them(project):
    listed = project.run("--help", fresh=True, expect=0, env={"PYTHONPROFILEIMPORTTIME": "1"})
    for name, command in driftgate.commands.items():
        assert f"{name} {command.get_short_help_str(100)}" in " ".join(listed.stdout.split())
    assert set(re.findall(r"driftgate\.[\w.]+", listed.stderr)) == {
        "driftgate.cli",
        "driftgate.cli.main",
    }
