"""A part imports only from the rows below it, as docs/architecture.md lists them."""

import ast
from pathlib import Path

import fusewise

ROWS = [
    {"__init__", "__main__", "cli", "serve"},
    {"evaluation", "streaming"},
    {"classifier"},
    {"methods", "store"},
    {"training"},
    {"models"},
    {"modalities"},
    {"data"},
    {"fusion"},
    {"errors", "progress"},
]
DEPTH = {part: depth for depth, row in enumerate(ROWS) for part in row}


def test_no_part_imports_from_above():
    root, upward = Path(fusewise.__file__).parent, []
    for file in root.rglob("*.py"):
        part = file.relative_to(root).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "fusewise":
                for alias in node.names:
                    imported = [*node.module.split("."), alias.name][1]
                    if DEPTH.get(imported, 0) < DEPTH[part]:
                        upward.append(f"{file.relative_to(root)} imports {imported}")
    assert upward == []
