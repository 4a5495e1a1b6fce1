"""Reads a URDF and expands xacro."""

from __future__ import annotations

import codecs
import contextlib
import io
import re
import threading
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from strands_robots.core.errors import ArgumentError, describe_error
from strands_robots.engine.loader.urdf.paths import find_package, referred_files, referred_path

__all__ = ["is_xacro", "parse_urdf", "read_urdf", "referred_files", "referred_path"]

_PLUGIN_SETTINGS = ("gazebo", "ros2_control")
_COMMENT = re.compile(rb"<!--.*?(-->|\Z)", re.DOTALL)
_xacro_lock = threading.Lock()  # the library keeps its state in globals


def read_urdf(path: Path, includes: list[Path] | None = None) -> Element | None:
    """The `<robot>` element, expanded; None if the file is MJCF. `includes` gets the files that xacro read."""
    robot = parse_urdf(path)
    if robot is None or not is_xacro(robot):
        return robot
    return _parse(_expand(path, [] if includes is None else includes).encode())


def parse_urdf(path: Path) -> Element | None:
    """The `<robot>` element as it is written; None if the file is MJCF."""
    try:
        root = _parse(path.read_bytes())
    except (expat.ExpatError, LookupError, ValueError) as error:  # the last two for an encoding that it lacks
        if path.suffix.lower() in (".xml", ".mjcf"):
            return None  # MuJoCo's own parser is more lenient, and explains itself
        raise ArgumentError(f"not an MJCF or URDF file ({error}).") from None
    return root if root.tag == "robot" else None


def _parse(data: bytes) -> Element:
    """As ROS's parser does: a prefix such as `drake:` needs no declaration, and a comment may hold anything."""
    if not data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.removeprefix(codecs.BOM_UTF8).rstrip(b"\0 \t\r\n")
        data = _COMMENT.sub(lambda comment: b"\n" * comment[0].count(b"\n"), data)  # errors keep their line numbers
        data = data.lstrip() if data.lstrip().startswith(b"<?xml") else data
    builder = TreeBuilder()
    parser = expat.ParserCreate()
    parser.StartElementHandler = builder.start
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.data
    parser.Parse(data, True)
    return builder.close()


def is_xacro(root: Element) -> bool:
    """Whether a document has macros, or expressions other than in the settings of ROS's and Gazebo's plugins."""
    elements = (element for part in root if part.tag not in _PLUGIN_SETTINGS for element in part.iter())
    values = " ".join(value for element in (root, *elements) for value in element.attrib.values())
    return "${" in values or "$(" in values or any("xacro" in element.tag for element in root.iter())


def _expand(path: Path, includes: list[Path]) -> str:
    import xacro
    from xacro import substitution_args

    with _xacro_lock, contextlib.redirect_stderr(io.StringIO()):
        finder = substitution_args._eval_find  # it would ask ROS, which need not be installed
        substitution_args._eval_find = lambda package: str(find_package(package, path))
        try:
            return str(xacro.process_file(str(path)).toxml())
        except Exception as error:
            cause = getattr(error, "exc", None)  # xacro wraps it
            reason = cause if isinstance(cause, ArgumentError) else describe_error(error)
            raise ArgumentError(f"its xacro cannot be expanded: {reason}") from None
        finally:
            substitution_args._eval_find = finder
            includes += map(Path, xacro.all_includes)
