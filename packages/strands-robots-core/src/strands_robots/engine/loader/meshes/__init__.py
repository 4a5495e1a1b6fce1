"""Mesh files, as the shapes of links and as objects.

`formats` reads a file into the records of `mesh`. From those, `visuals` makes what is seen and `convex` what collides,
and `assets` writes both into a spec. `shapes` does all that for a URDF's links, and `objects` for an object.
"""

from strands_robots.engine.loader.meshes.formats import mesh_files
from strands_robots.engine.loader.meshes.shapes import MeshShapes

__all__ = ["MeshShapes", "mesh_files"]
