#!/usr/bin/env python3
"""Fails if Rust modules import each other in a circle.

A folder counts as one module for its siblings, and its children may use what its own `mod.rs` declares.
"""

import re
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

Module = tuple[str, ...]


def paths(tree: str) -> list[list[str]]:
    """Each path of a `use` tree such as `a::{b, c::d}`."""
    while group := re.search(r"([\w:]*)\{([^{}]*)\}", tree):
        members = ",".join(group[1] + member.strip() for member in group[2].split(",") if member.strip())
        tree = tree[: group.start()] + members + tree[group.end() :]
    return [path.split(" as ")[0].strip().split("::") for path in tree.split(",")]


def circles(source: Path) -> list[str]:
    """The circles among the modules of one crate."""
    texts: dict[Module, str] = {}
    for file in source.rglob("*.rs"):
        parts = file.relative_to(source).with_suffix("").parts
        if "tests" not in parts and "bin" not in parts:
            code = re.sub(r"//.*", "", file.read_text().split("#[cfg(test)]\nmod tests {")[0])
            texts[parts[:-1] if parts[-1] in ("lib", "main", "mod") else parts] = code

    def absolute(module: Module, path: list[str]) -> Module:
        starts = {"crate": (), "self": module, "super": module[:-1]}
        return (*starts.get(path[0], (*module, path[0])), *path[1:])

    uses = {
        module: [absolute(module, path) for tree in re.findall(r"\buse ([^;]+);", text) for path in paths(tree)]
        for module, text in texts.items()
    }

    def owner(item: Module) -> Module:
        """The module that declares an item, past any that only pass it on."""
        module = max((known for known in texts if item[: len(known)] == known), key=len)
        name = item[len(module) : len(module) + 1]
        passed = (use for use in uses[module] if use[-1:] == name and use[: len(module) + 1] in texts)
        return next((owner(use) for use in passed if use != item), module)

    imports: dict[Module, set[Module]] = {}
    for module, text in texts.items():
        inline = [absolute(module, path.split("::")) for path in re.findall(r"\b(?:crate|super)(?:::\w+)+", text)]
        for target in map(owner, uses[module] + inline):
            if fork := next((n + 1 for n, (a, b) in enumerate(zip(module, target)) if a != b), None):
                imports.setdefault(module[:fork], set()).add(target[:fork])
    found = []
    while True:
        try:
            TopologicalSorter(imports).prepare()
            return found
        except CycleError as error:
            circle = error.args[1]
            found.append(f"{source}: " + " <- ".join("::".join(module) for module in circle))
            imports[circle[1]].discard(circle[0])


if __name__ == "__main__":
    root = Path(__file__).parent.parent
    sys.exit("\n".join(line for source in [root / "src", *root.glob("crates/*/src")] for line in circles(source)) or 0)
