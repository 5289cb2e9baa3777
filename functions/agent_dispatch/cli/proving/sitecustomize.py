"""Starts with every Python that the tests start, of any version, and makes it import the project from the checkout.

The user's environment may have the clone installed. Each tree would then be tested with the same code.
"""

import os
import sys
from importlib.machinery import PathFinder

# `pathlib` and `typing` would slow every start, and would hide a project's own modules of those names.
# ruff: noqa: PTH118, PTH120, PTH206, PTH207
# mypy: allow-untyped-defs, allow-untyped-calls

_FOLDERS = ("CLONE", "TREE", "SCRATCH")
_INSTALLED = {"site-packages", "dist-packages"}


class _FromTheCheckout:
    def __init__(self, clone, tree, scratch):
        self.clone, self.tree, self.scratch = clone, tree, scratch

    def moved(self, path):
        """Where the checkout has what the clone has at this path."""
        real = os.path.join(os.path.realpath(path), "")
        is_python_itself = real.startswith(os.path.join(os.path.realpath(sys.base_prefix), "lib", "python"))
        if not real.startswith(self.clone) or real.startswith(self.tree) or is_python_itself or _is_installed(real):
            return path
        return os.path.normpath(os.path.join(self.tree, real[len(self.clone) :]))

    def find_spec(self, name, path=None, target=None):
        others = [finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec")]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is None or spec.origin is None or not spec.has_location:
            return spec
        folder = os.path.dirname(spec.origin)
        if spec.submodule_search_locations:
            folder = os.path.dirname(folder)
        if self.moved(folder) != folder:
            ours = PathFinder.find_spec(name, [self.moved(folder)])
            if ours is None:
                raise ModuleNotFoundError(f"No module named {name!r}", name=name)
            return ours
        if (
            path is None
            and _is_installed(folder)
            and not os.path.realpath(folder).startswith((self.tree, self.scratch))
        ):
            return self.in_place_of_copy(name, folder) or spec
        return spec

    def in_place_of_copy(self, name, site):
        """The project's own package, where the environment has a copy of it."""
        spec = PathFinder.find_spec(name, [os.path.join(self.tree, "src"), self.tree])
        if spec is None or not spec.has_location:
            return None
        import glob

        # A module such as src/redis.py may share its name with a library, which came from a registry.
        came_from_a_folder = glob.glob(os.path.join(glob.escape(site), f"{name}-*.dist-info", "direct_url.json"))
        src_is_a_package = PathFinder.find_spec("__init__", [os.path.join(self.tree, "src")])
        return spec if came_from_a_folder or (spec.submodule_search_locations and not src_is_a_package) else None


def _is_installed(path):
    return bool(_INSTALLED.intersection(path.split(os.sep)))


def _start():
    finder = _FromTheCheckout(*(os.path.join(os.environ[f"AGENT_DISPATCH_{key}"], "") for key in _FOLDERS))
    sys.path[:] = [finder.moved(path) for path in sys.path if path != os.path.dirname(__file__)]
    sys.meta_path.insert(0, finder)
    if hidden := PathFinder.find_spec("sitecustomize"):
        from importlib.util import module_from_spec

        if hidden.loader:
            hidden.loader.exec_module(module_from_spec(hidden))


if __name__ == "sitecustomize" and "AGENT_DISPATCH_TREE" in os.environ:
    _start()
