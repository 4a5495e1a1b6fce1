"""Builds the docs site from the README, the pages that it lists, and the docstrings. See CONTRIBUTING.md."""

from __future__ import annotations

import inspect
import re
import shutil
from importlib.metadata import version as installed_version
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx
from sphinx.util import logging

project = "strands-robots"
release = installed_version("strands-robots-core")
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

# The source folder is the repository's root, so that a link means the same here as in a checkout.
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs/**"]
exclude_patterns = [".*", "build", "packages", "tests"]

html_theme = "furo"
html_title = f"{project} {release}"
html_show_copyright = False
myst_heading_anchors = 3
default_role = "py:obj"
add_module_names = False
toc_object_entries_show_parents = "hide"
maximum_signature_line_length = 100
python_use_unqualified_type_names = True
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True

logger = logging.getLogger(__name__)

_SAME_ARGUMENTS = "It takes the arguments of"


def add_navigation(app: Sphinx, page: str, source: list[str]) -> None:
    """The sidebar has the pages of the README's manual, in that order."""
    if page == root_doc:
        manual = source[0].partition("## Manual")[2]
        pages = re.findall(r"\]\(([\w/-]+)\.md\)", manual)
        source[0] += "\n".join(["\n```{toctree}", ":hidden:", *pages, "```\n"])
    elif page == "docs/api":
        parts = re.findall(r"\]\((api/\w+)\.rst\)", source[0])
        source[0] += "\n".join(["\n```{toctree}", ":hidden:", *parts, "```\n"])


def require_documented_arguments(app: Sphinx, kind: str, name: str, item: Any, options: Any, lines: list[str]) -> None:
    """Warn of a public argument that its docstring leaves out. The fields of a record have docstrings of their own."""
    if kind == "class" and "__init__" in vars(item) and not hasattr(item, "__dataclass_fields__"):
        item = item.__init__
    elif kind not in ("function", "method"):
        return
    text = "\n".join(lines)
    if _SAME_ARGUMENTS in text or getattr(item, "__module__", None) == "typing":
        return
    documented = set(re.findall(r"^:param (?:\\\*)*(\w+):", text, re.MULTILINE))
    if missing := inspect.signature(item).parameters.keys() - documented - {"self", "cls"}:
        logger.warning("%s does not document %s.", name, ", ".join(sorted(missing)))


def add_index_page(app: Sphinx, error: Exception | None) -> None:
    """A web server looks for this name."""
    if error is None:
        shutil.copyfile(Path(app.outdir, f"{root_doc}.html"), Path(app.outdir, "index.html"))


def setup(app: Sphinx) -> None:
    """Sphinx calls this."""
    app.connect("source-read", add_navigation)
    app.connect("autodoc-process-docstring", require_documented_arguments, priority=900)  # after Napoleon
    app.connect("build-finished", add_index_page)
