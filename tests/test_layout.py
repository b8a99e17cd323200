"""The package is laid out as docs/architecture.md says."""

import ast
import re
from pathlib import Path

import networkx as nx

ROOT = Path(__file__).parents[1]


MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.glob("gpusamp/**/*.py")
}


def imports(node):
    """The package's modules that this code imports when it runs, inside functions too."""
    if isinstance(node, ast.ImportFrom):
        names = (f"{node.module}.{alias.name}" for alias in node.names)
        yield from {name if name in MODULES else node.module for name in names} & MODULES.keys()
    elif isinstance(node, ast.Import):
        yield from {alias.name for alias in node.names} & MODULES.keys()
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imports(child)


IMPORTS = nx.DiGraph({name: list(imports(ast.parse(path.read_bytes()))) for name, path in MODULES.items()})


def test_no_imports_go_round_in_a_circle():
    assert [files for files in nx.strongly_connected_components(IMPORTS) if len(files) > 1] == []


def test_imports_point_down_the_table_of_folders():
    order = re.findall(r"^\| `(\w+)/` \|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
    assert set(order) == {path.parent.name for path in ROOT.glob("gpusamp/*/__init__.py")}

    def allowed(importer, imported):
        here, there = (f"{name}.".split(".")[1] for name in (importer, imported))
        if here in ("io", "plot"):
            return there not in ("cli", "runs", "sampling")
        if here not in order:
            return here in ("", "__main__") or there not in order
        return there in ("io", "plot") or there not in order[: order.index(here)]

    assert [edge for edge in IMPORTS.edges if not allowed(*edge)] == []


def test_the_links_of_the_manual_lead_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for name, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / name if name else page
            assert target.exists(), (page.name, name)
            assert not anchor or anchor in anchors(target), (page.name, name, anchor)
