import ast
import importlib
import os
import re
import runpy
import shlex
import subprocess
import sys

import pytest

from tests.support.declared_formats import PACKAGES, ROOT, declared_formats
from tests.support.processes import SCRIPTS

PAGES = [*sorted(ROOT.glob("*.md")), ROOT / "examples/README.md", *sorted(ROOT.glob("docs/*.md"))]


def read(page):
    return (ROOT / "docs" / page).read_text(encoding="utf-8")


def blocks(text, language):
    return re.findall(f"```{language}\n(.*?)```", text, re.DOTALL)


def block_under(page, heading, language):
    return blocks(read(page).partition(f"# {heading}\n")[2], language)[0]


def prose(page):
    return re.sub("```.*?```", "", read(page), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall("^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def public_names():
    rows = re.findall(r"^\| `(\w+\.[\w.]+)` \|(.*?)\|", read("api.md"), re.MULTILINE)
    return {(module, name) for module, names in rows for name in re.findall(r"`(\w+)`", names)}


def test_the_config_reference_is_up_to_date():
    reference = runpy.run_path(ROOT / "scripts/config_reference.py")["reference"]
    assert read("config.md") == reference(), "run `make docs`"


def test_every_link_leads_to_a_file_and_to_its_heading():
    def leads_somewhere(page, path, anchor):
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    link = re.compile(r"\]\(([^)#:]*)#?([^):]*)\)")
    links = [(page, *found) for page in PAGES for found in link.findall(prose(page))]
    assert links
    assert [found for found in links if not leads_somewhere(*found)] == []


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\(docs/(.*?)\)", read("../README.md"), re.MULTILINE)
    assert sorted(listed) == sorted(page.name for page in ROOT.glob("docs/*.md"))


def test_every_stored_format_is_listed_with_its_version():
    rows = re.findall(r"^\| (.*?) \| (\d+) \|", read("formats.md"), re.MULTILINE)
    listed = {(name, version) for names, version in rows for name in names.split(", ")}
    declared = {(name, str(version)) for name, version in declared_formats().items()}
    assert declared
    assert declared - listed == set()


def test_every_public_name_imports():
    names = public_names()
    assert ("utils.train.task", "Task") in names
    assert [(m, name) for m, name in names if not hasattr(importlib.import_module(m), name)] == []


def test_the_manual_and_the_examples_import_only_public_names():
    sources = [path.read_text(encoding="utf-8") for path in ROOT.glob("examples/*.py")]
    sources += [block for page in PAGES for block in blocks(read(page), "python")]
    imported = {
        (node.module, alias.name)
        for source in sources
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] in PACKAGES
        for alias in node.names
    }
    assert imported
    assert imported - public_names() == set()


@pytest.mark.slow
def test_the_smallest_task_learns_under_its_commands(processes):
    (processes.folder / "line.py").write_text(block_under("tasks.md", "Your own Task", "python"))
    for line in block_under("tasks.md", "Your own Task", "sh").splitlines():
        assert processes.run(*shlex.split(line), "--json").json["best"]["score"] < 0.01


@pytest.mark.slow
def test_the_task_that_reads_files_does_what_its_page_says(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    script = block_under("tasks.md", "Data from files", "sh")
    printed = subprocess.check_output(
        ["sh", "-ec", script], cwd=tmp_path, env={"PATH": f"{SCRIPTS}:{os.defpath}"}
    )
    assert re.search(rb"\n +accuracy +(0\.9[5-9]|1)", printed)
    assert script.endswith(f"# {printed.decode().splitlines()[-1]}\n")


@pytest.mark.parametrize(
    ("page", "heading"),
    [
        ("api.md", "Training and predicting"),
        ("api.md", "The kernel"),
        ("th2vec.md", "Suggesting lemmas"),
    ],
)
@pytest.mark.slow
def test_a_snippet_prints_what_it_says(page, heading, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    snippet = block_under(page, heading, "python")
    printed = subprocess.check_output([sys.executable, "-c", snippet], cwd=tmp_path, text=True)
    assert snippet.endswith(f"# {printed}")
