"""The manual's examples run, and what it names exists."""

import ast
import re
import shlex
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
from typer.main import get_command

import retrieval
from retrieval.cli.app import COMMANDS, app

ROOT = Path(__file__).parent.parent
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
TEXTS = {name: page.read_text(encoding="utf-8") for name, page in PAGES.items()}


def blocks(name, *languages):
    return re.findall(rf"^```(?:{'|'.join(languages)})\n(.*?)^```", TEXTS[name], re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("name", [name for name in PAGES if blocks(name, "python")])
def test_a_pages_python_runs_in_order_in_an_empty_folder(name, tmp_path):
    done = subprocess.run([sys.executable, "-c", "\n".join(blocks(name, "python"))], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def test_the_commands_in_examples_exist_and_take_those_options():
    commands = get_command(app).commands
    examples = [line for name in PAGES for block in blocks(name, "sh", "console") for line in block.splitlines()]
    calls = [
        shlex.split(call[1], comments=True) for line in examples if (call := re.search(r"\bretrieve (\w.*)", line))
    ]
    assert len(calls) > 15
    for command, *words in calls:
        options = {option for parameter in commands[command].params for option in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= options, command


def test_every_command_is_documented():
    assert [name for name in COMMANDS if f"`{name}" not in TEXTS["commands.md"]] == []


@pytest.mark.parametrize("package", ["", ".features", ".geometry", ".images", ".matching", ".neighbours", ".web"])
def test_every_public_name_exists_and_is_documented(package):
    module, manual = import_module(f"retrieval{package}"), "\n".join(TEXTS.values())
    assert [name for name in module.__all__ if not (hasattr(module, name) and re.search(rf"\b{name}\b", manual))] == []


def test_type_checkers_see_the_names_that_are_imported_lazily():
    tree = ast.parse(Path(retrieval.__file__).read_text(encoding="utf-8"))
    assert {node.asname for node in ast.walk(tree) if isinstance(node, ast.alias)} - {None} == set(retrieval.__all__)


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", TEXTS[name]):
        target = PAGES[name].parent / path if path else PAGES[name]
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", TEXTS.get(target.name, ""), re.MULTILINE)
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", line).lower().replace(" ", "-") for line in headings]
