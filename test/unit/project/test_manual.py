"""The manual and the docstrings keep up with the code."""

import ast
import re

from support import REPO
from support.manual import examples

PAGES = [REPO / "README.md", *sorted(REPO.glob("docs/*.md"))]
EXAMPLE = re.compile(r"Example|code-block|^\s+salt(-run|-call)? ", re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        prose = re.sub(r"(?s)```.*?```", "", page.read_text())
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []


def test_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_readme_gives_the_server_install_that_the_hosts_run():
    _, bootstrap = examples("README.md", "On a server")[0].splitlines()
    assert [bootstrap] == examples("docs/setup.md", "The master")[0].splitlines()


def test_every_option_is_in_the_settings_page():
    source = "".join(path.read_text() for path in REPO.glob("_*/**/*.py"))
    names = set(re.findall(r'\boption\([\w.]+, "(\w+)"', source))
    assert len(names) > 10
    page = (REPO / "docs/settings.md").read_text()
    assert sorted(name for name in names if f"`saltern.{name}`" not in page) == []


def test_every_function_that_users_call_has_an_example():
    lacking = []
    folders = (
        "_modules",
        "_states",
        "_runners",
        "_pillar",
        "_tops",
        "_engines",
        "_grains",
        "_clouds",
    )
    for folder in folders:
        for path in REPO.glob(f"{folder}/[!_]*.py"):
            for node in ast.parse(path.read_text()).body:
                is_public = isinstance(node, ast.FunctionDef) and not node.name.startswith("_")
                if is_public and not EXAMPLE.search(ast.get_docstring(node) or ""):
                    lacking.append(f"{folder}/{path.name}: {node.name}")
    assert lacking == []


def test_architecture_page_names_every_part():
    page = (REPO / "docs/architecture.md").read_text()
    parts = [*REPO.glob("_[a-z]*/"), *(REPO / "_utils/saltern").glob("[!_]*")]
    assert sorted(part.name for part in parts if f"`{part.name}" not in page) == []


def imported_parts(part):
    """The library's top-level names that a package or a module imports."""
    files = part.rglob("*.py") if part.is_dir() else [part]
    nodes = (node for file in files for node in ast.walk(ast.parse(file.read_text())))
    names = (
        f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
        for node in nodes
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    )
    return {name.split(".")[1] for name in names if name.startswith("saltern.")} - {part.stem}


def test_areas_import_what_the_architecture_page_says():
    page = (REPO / "docs/architecture.md").read_text()
    table = page.partition("| Area | Job | Imports |")[2].partition("\n\n")[0]
    rows = re.findall(r"^\| `(\w+).*\|([^|]*)\|$", table, re.MULTILINE)
    allowed = {area: set(re.findall(r"\w+", imports)) for area, imports in rows}
    assert len(allowed) > 5
    for place, imports in enumerate(allowed.values()):
        assert imports <= set(list(allowed)[:place])
    for part in (REPO / "_utils/saltern").glob("[!_]*"):
        assert imported_parts(part) & allowed.keys() == allowed.get(part.stem, set()), part.name
