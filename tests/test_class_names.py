import ast
from collections import defaultdict
from pathlib import Path

import clkiln

PACKAGE = Path(clkiln.__file__).parent


def test_no_two_classes_share_a_name():
    places = defaultdict(list)
    for path in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ClassDef):
                places[node.name.lstrip("_")].append(str(path.relative_to(PACKAGE)))
    assert "Job" in places
    assert {name: files for name, files in places.items() if len(files) > 1} == {}
