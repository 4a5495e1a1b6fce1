"""What a model file says, read without strands-robots, for `survey_models.py` to hold the loader to."""

from __future__ import annotations

import copy
import functools
import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

_SUFFIXES = (".urdf", ".xacro", ".xml", ".mjcf")
_NUMERIC = {"xyz", "rpy", "size", "radius", "length", "scale", "lower", "upper", "effort", "damping", "friction"}


class FileFaultError(Exception):
    """The file is at fault, whoever reads it."""


def models_under(folder: Path) -> list[Path]:
    """The MJCF, URDF and xacro files, at any depth."""
    files = (path for path in sorted(folder.rglob("*")) if path.suffix.lower() in _SUFFIXES and path.is_file())
    return list(filter(format_of, files))


def format_of(path: Path) -> str | None:
    """`urdf`, `mjcf`, or None for other XML."""
    if path.suffix.lower() in (".urdf", ".xacro"):
        return "urdf"
    root = re.search(rb"<(robot|mujoco)[\s>]", path.read_bytes())
    return root and {b"robot": "urdf", b"mujoco": "mjcf"}[root[1]]


def read_mjcf(path: Path) -> Any:
    """An MJCF file is well-formed and has its meshes if MuJoCo compiles it."""
    try:
        return mujoco.MjModel.from_xml_path(str(path))
    except (ValueError, mujoco.FatalError) as error:
        raise FileFaultError(" ".join(str(error).split())) from None


def read_urdf(path: Path, folder: Path) -> Element:
    """A URDF is well-formed if it is XML, its links make one tree, and its numbers are numbers."""
    text = path.read_bytes().strip(b"\0 \t\r\n")
    if re.search(rb"<xacro:|\$[{(]", re.sub(rb"(?s)<!--.*?-->|<gazebo[ >].*?</gazebo>", b"", text)):
        text = _expand(path, folder)
    try:
        robot = ElementTree.fromstring(re.sub(rb"(</?\w+):", rb"\1_", text))  # ROS lets a prefix be unbound
    except ElementTree.ParseError as error:
        raise FileFaultError(f"not XML: {error}") from None
    links = [link.get("name") for link in robot.findall("link")]
    children = [child.get("link") for child in robot.findall("joint/child")]
    parents = {parent.get("link") for parent in robot.findall("joint/parent")}
    if sorted([*children, *set(links) - set(children)][: len(children) + 1]) != sorted(links) or not links:
        raise FileFaultError("its links are not one tree")
    if parents - set(links):
        raise FileFaultError("a joint's parent is no link")
    for element in (e for part in robot if part.tag in ("link", "joint") for e in part.iter()):
        for name in _NUMERIC & element.attrib.keys():
            try:
                _floats(element.attrib[name])
            except ValueError:
                raise FileFaultError(f"{name}={element.attrib[name]!r} is not numbers") from None
    return robot


def _expand(path: Path, folder: Path) -> bytes:
    import xacro
    from xacro import substitution_args

    def find(package: str) -> str:
        return str(next(found for found in (*path.parents, *folder.rglob(package)) if found.name == package))

    finder = substitution_args._eval_find
    substitution_args._eval_find = find
    try:
        return xacro.process_file(str(path)).toxml().encode()
    except Exception as error:
        raise FileFaultError(f"xacro cannot expand it: {error}") from None
    finally:
        substitution_args._eval_find = finder


def _floats(text: str) -> list[float]:
    return [float(word) for word in text.split()]


def missing_meshes(robot: Element, path: Path, folder: Path) -> list[str]:
    """The references that no path under the folder ends with, once any package or `..` is taken off them."""
    missing = []
    for reference in dict.fromkeys(mesh.get("filename", "") for mesh in robot.findall("link/*/geometry/mesh")):
        tail = re.sub(r"^(package:/+[^/]+/|\w+://|(\.+/)+)", "", reference.replace("\\", "/"))
        if not (path.parent / tail).is_file() and not any(file.endswith(f"/{tail}") for file in _files_under(folder)):
            missing.append(reference)
    return missing


@functools.cache
def _files_under(folder: Path) -> list[str]:
    return [file.as_posix() for file in folder.rglob("*")]


def stated_masses(robot: Element) -> dict[str, float]:
    """Of each link, in kg."""
    links = (link for link in robot.findall("link") if link.get("name") != "world")
    return {link.attrib["name"]: sum(float(m.get("value", 0)) for m in link.findall("inertial/mass")) for link in links}


def skeleton(robot: Element) -> tuple[Any, set[str]]:
    """MuJoCo's own reading of the links and joints, and the links whose inertia it would have refused.

    It is not given the shapes, because it finds no ROS package and reads few mesh formats.
    """
    bare = Element("robot", name="skeleton")
    compiler = {"fusestatic": "false", "boundmass": "1e-12", "boundinertia": "1e-14"}
    ElementTree.SubElement(ElementTree.SubElement(bare, "mujoco"), "compiler", compiler)
    impossible = set()
    for link in robot.findall("link"):
        inertials = copy.deepcopy(link.findall("inertial")[:1])
        for tensor in (tensor for inertial in inertials for tensor in inertial.iter("inertia")):
            if not _is_possible(tensor):
                impossible.add(link.attrib["name"])
                tensor.attrib = dict.fromkeys(("ixx", "iyy", "izz"), "1") | dict.fromkeys(("ixy", "ixz", "iyz"), "0")
        ElementTree.SubElement(bare, "link", name=link.attrib["name"]).extend(inertials)
    for joint in copy.deepcopy(robot.findall("joint")):
        for mimic in joint.findall("mimic") if joint.get("type") == "fixed" else ():
            joint.remove(mimic)
        bare.append(joint)
    return mujoco.MjModel.from_xml_string(ElementTree.tostring(bare, encoding="unicode")), impossible


def _is_possible(tensor: Element) -> bool:
    rows = [[float(tensor.get("i" + "".join(sorted(row + column)), 0)) for column in "xyz"] for row in "xyz"]
    least, middle, most = np.linalg.eigvalsh(np.nan_to_num(rows))
    return bool(least > max(1e-14, 1e-12 * most) and least + middle >= most)
