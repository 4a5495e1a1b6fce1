"""What cameras see, and the cameras themselves."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from pxr import Gf, Sdf, UsdGeom, UsdShade, Vt

from strands_robots.backends.isaac.usd.prims import Names, define_mesh, define_primitive, place
from strands_robots.core.files import whole_file
from strands_robots.engine.loader.appearance import colors, finishes, surface, texture_of, visible_geoms
from strands_robots.engine.loader.inspection import geom_kind
from strands_robots.engine.translation import Pose
from strands_robots.rendering import CameraParams

_FOCAL_LENGTH = 0.24  # 24 mm, in tenths of a metre. Only its ratio to the aperture counts.
_Types = Sdf.ValueTypeNames


class Looks:
    """Writes each visible geom with a material of its own, so that it can be given another colour.

    `carrier` says under which prim, and at what pose in it, a pose in a body's frame goes.
    """

    def __init__(
        self, stage: Any, model: Any, names: Names, carrier: Callable[[int, Pose], tuple[str, Pose]], textures: str
    ) -> None:
        self._stage = stage
        self._model = model
        self._folder = textures
        self.textures: set[int] = set()
        self.tints: dict[int, str] = {}
        """For each geom, the path of the attribute that holds its colour: RGB, or with a texture RGBA."""
        self._finishes = finishes(model).tolist()
        rgba = colors(model, model.geom_rgba).tolist()
        for geom in visible_geoms(model):
            parent, pose = carrier(model.geom_bodyid[geom], (model.geom_pos[geom], model.geom_quat[geom]))
            path = f"{parent}/{names(model.geom(geom).name + '_visual')}"
            shape = self._shape(path, geom, pose)
            material = self._material(f"{parent}/{names(model.geom(geom).name + '_look')}", geom, rgba[geom])
            UsdShade.MaterialBindingAPI.Apply(shape.GetPrim()).Bind(material)

    def _shape(self, path: str, geom: int, pose: Pose) -> Any:
        textured = texture_of(self._model, geom) is not None
        if not textured and geom_kind(self._model, geom) not in ("mesh", "plane", "ellipsoid", "hfield"):
            return define_primitive(self._stage, path, self._model, geom, pose)
        vertices, faces, uvs = surface(self._model, geom)
        mesh = define_mesh(self._stage, path, vertices, faces)
        place(mesh, pose)
        if textured:
            coordinates = UsdGeom.PrimvarsAPI(mesh).CreatePrimvar("st", _Types.TexCoord2fArray, UsdGeom.Tokens.vertex)
            coordinates.Set(Vt.Vec2fArray.FromNumpy(np.asarray(uvs, np.float32)))
        return mesh

    def _shader(self, path: str, kind: str) -> Any:
        shader = UsdShade.Shader.Define(self._stage, path)
        shader.CreateIdAttr(kind)
        return shader

    def _material(self, path: str, geom: int, rgba: list[float]) -> Any:
        model = self._model
        material = UsdShade.Material.Define(self._stage, path)
        shader = self._shader(f"{path}/surface", "UsdPreviewSurface")
        own = model.geom_matid[geom]
        material.CreateSurfaceOutput().ConnectToSource(shader.CreateOutput("surface", _Types.Token))
        emission, specular, shininess = self._finishes[geom]
        numbers = {"opacity": rgba[3], "roughness": 1 - shininess, "metallic": 0.0, "specular": specular}
        if own >= 0:
            stated = {"roughness": model.mat_roughness[own], "metallic": model.mat_metallic[own]}
            numbers["metallic"] = model.mat_reflectance[own]
            numbers |= {name: value for name, value in stated.items() if value >= 0}
        for name, value in numbers.items():
            shader.CreateInput(name, _Types.Float).Set(float(value))
        if emission:
            shader.CreateInput("emissiveColor", _Types.Color3f).Set(emission * Gf.Vec3f(*rgba[:3]))
        tint = shader.CreateInput("diffuseColor", _Types.Color3f)
        tint.Set(Gf.Vec3f(*rgba[:3]))
        if (texture := texture_of(model, geom)) is not None:
            image = self._image(path, texture)
            tint.ConnectToSource(image.CreateOutput("rgb", _Types.Float3))
            tint = image.CreateInput("scale", _Types.Float4)
            tint.Set(Gf.Vec4f(*rgba))
        self.tints[geom] = str(tint.GetAttr().GetPath())
        return material

    def _image(self, path: str, texture: int) -> Any:
        self.textures.add(texture)
        reader = self._shader(f"{path}/coordinates", "UsdPrimvarReader_float2")
        reader.CreateInput("varname", _Types.String).Set("st")
        image = self._shader(f"{path}/image", "UsdUVTexture")
        image.CreateInput("file", _Types.Asset).Set(f"./{self._folder}/{texture}.png")
        image.CreateInput("st", _Types.Float2).ConnectToSource(reader.CreateOutput("result", _Types.Float2))
        for wrap in ("wrapS", "wrapT"):
            image.CreateInput(wrap, _Types.Token).Set("repeat")
        return image

    def save_textures(self, beside: Path) -> None:
        """Write the images that the materials refer to."""
        from PIL import Image

        for texture in self.textures:
            (beside / self._folder).mkdir(exist_ok=True)
            with whole_file(beside / self._folder / f"{texture}.png") as partial:
                Image.fromarray(self._model.texture(texture).data.squeeze()).save(partial)


def lens(camera: CameraParams) -> dict[str, Any]:
    """The attributes of a USD camera with these intrinsics."""
    (fx, _, cx), (_, fy, cy), _ = camera.K.tolist()
    return {
        "focalLength": _FOCAL_LENGTH,
        "horizontalAperture": _FOCAL_LENGTH * camera.width / fx,
        "verticalAperture": _FOCAL_LENGTH * camera.height / fy,
        "horizontalApertureOffset": _FOCAL_LENGTH * (camera.width / 2 - cx) / fx,
        "verticalApertureOffset": _FOCAL_LENGTH * (cy - camera.height / 2) / fy,
        "clippingRange": (camera.znear, camera.zfar),
    }
