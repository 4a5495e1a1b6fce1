"""Every attribute that we write, against PhysX's schema and the ones that OpenUSD has."""

import re

import mujoco
import newton_usd_schemas  # noqa: F401 (it registers Newton's)
import pytest
from pxr import Sdf, Usd

from strands_robots.backends.isaac import robot_to_usd
from strands_robots.backends.isaac.usd import export_scene
from strands_robots.engine.translation import CONTACT_OFFSET, MAX_DEPENETRATION_SPEED, Mechanism, SolverSettings

# Names and types from NVIDIA-Omniverse/PhysX (BSD-3-Clause), in omni/schema/source: physxSchema/generatedSchema.usda at
# commit 176bc52d, and for PhysxJointAxisAPI physxSchemaAddition/generatedSchema.usda at commit 517a0073.
# A tuple of words is a token's allowed values.
MODES = ("average", "min", "multiply", "max")
AXES = ("rotX", "rotY", "rotZ")
PHYSX = {
    "PhysxSceneAPI": {
        "bool": "enableStabilization",
        ("PGS", "TGS"): "solverType",
        "uint": """timeStepsPerSecond minPositionIterationCount maxPositionIterationCount minVelocityIterationCount
            maxVelocityIterationCount gpuMaxRigidContactCount gpuMaxRigidPatchCount gpuFoundLostPairsCapacity
            gpuFoundLostAggregatePairsCapacity gpuTotalAggregatePairsCapacity gpuCollisionStackSize""",
    },
    "PhysxRigidBodyAPI": {
        "bool": "disableGravity enableGyroscopicForces",
        "int": "solverPositionIterationCount solverVelocityIterationCount",
        "float": """linearDamping angularDamping maxLinearVelocity maxAngularVelocity maxDepenetrationVelocity
            sleepThreshold stabilizationThreshold""",
    },
    "PhysxArticulationAPI": {
        "bool": "enabledSelfCollisions",
        "int": "solverPositionIterationCount solverVelocityIterationCount",
        "float": "sleepThreshold stabilizationThreshold",
    },
    "PhysxContactReportAPI": {"float": "threshold"},
    "PhysxCollisionAPI": {"float": "contactOffset restOffset minTorsionalPatchRadius"},
    "PhysxConvexHullCollisionAPI": {"int": "hullVertexLimit"},
    "PhysxMaterialAPI": {MODES: "frictionCombineMode"},
    "PhysxJointAPI": {"float": "armature"},
    "PhysxJointAxisAPI": {
        "float": "armature maxJointVelocity staticFrictionEffort dynamicFrictionEffort viscousFrictionCoefficient"
    },
    "PhysxMimicJointAPI": {
        "float": "gearing offset naturalFrequency dampingRatio",
        AXES: "referenceJointAxis",
        "rel": "referenceJoint",
    },
}
TYPES = {(api, name): kind for api, kinds in PHYSX.items() for kind, names in kinds.items() for name in names.split()}
SCHEMALESS = re.compile(r"xformOp:|inputs:|outputs:|primvars:|material:binding")

ROBOT = """<mujoco><worldbody>
  <body name="a"><joint name="a"/><geom name="egg" type="ellipsoid" size=".1 .2 .3" margin=".02" condim="4"/><camera/>
    <body name="b" pos="1 0 0"><joint name="b"/><geom name="ball" size=".1"/></body>
    <body name="c" pos="0 1 0"><joint name="c" type="slide"/><geom size=".1"/></body>
    <body name="d" pos="0 2 0"><joint name="d"/><geom size=".1"/></body></body>
  <body pos="0 0 3"><freejoint/><geom size=".1"/></body></worldbody>
  <actuator><motor joint="a"/></actuator>
  <equality><joint joint1="b" joint2="a"/><connect body1="c" anchor="0 0 0"/></equality></mujoco>"""


def applied(prim):
    """OpenUSD's own list leaves out the schemas that it does not know."""
    return list(prim.GetMetadata("apiSchemas").GetAddedOrExplicitItems()) if prim.HasMetadata("apiSchemas") else []


def physx_key(prim, name):
    """The applied schema that owns a property, and the property's own name; or None."""
    prefix, *instance, own = name.split(":")
    api = f"P{prefix[1:]}API"
    is_valid = instance in {"PhysxJointAxisAPI": [["angular"], ["linear"]], "PhysxMimicJointAPI": [["rotZ"]]}.get(
        api, [[]]
    )
    return (api, own) if is_valid and ":".join([api, *instance]) in applied(prim) else None


def fits(spec, kind):
    if isinstance(spec, Sdf.RelationshipSpec):
        return kind == "rel"
    return spec.typeName == "token" and spec.default in kind if isinstance(kind, tuple) else str(spec.typeName) == kind


def audit(stage):
    """The properties that no applied schema defines with that type, and the entries of `TYPES` that were seen."""
    wrong = []
    seen = set()
    for prim in stage.Traverse():
        for spec in prim.GetPrimStack()[0].properties:
            if spec.name.startswith("physx"):
                key = physx_key(prim, spec.name)
                seen.add(key)
                is_right = key in TYPES and fits(spec, TYPES[key])
            else:
                defined = prim.GetPrimDefinition().GetSchemaPropertySpec(spec.name)
                is_right = SCHEMALESS.match(spec.name) or (
                    defined and fits(spec, str(getattr(defined, "typeName", "rel")))
                )
            if not is_right:
                wrong.append(spec.name)
    return wrong, seen


@pytest.fixture
def scene(tmp_path):
    def write(contacts=1024, **settings):
        mechanism = Mechanism(mujoco.MjModel.from_xml_string(ROBOT))
        path = tmp_path / f"scene_{contacts}.usda"
        export_scene(mechanism, path, SolverSettings(**settings), contacts=contacts, shadows=False)
        return Usd.Stage.Open(str(path))

    return write


@pytest.fixture
def file(tmp_path):
    def write(**settings):
        (tmp_path / "r.xml").write_text(ROBOT)
        robot_to_usd(tmp_path / "r.xml", tmp_path / "r.usda", **settings)
        return Usd.Stage.Open(str(tmp_path / "r.usda"))

    return write


def values(stage, name):
    """Of the attributes whose names end so, by prim."""
    attributes = (attribute for prim in stage.Traverse() for attribute in prim.GetAuthoredAttributes())
    return {each.GetPrim().GetName(): each.Get() for each in attributes if each.GetName().endswith(name)}


def test_all_that_we_write_is_in_a_schema_that_is_applied(scene, file):
    assert audit(scene()) == ([], set(TYPES))
    assert audit(file())[0] == []


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("uint physxScene:timeSteps", "int physxScene:timeSteps", "physxScene:timeStepsPerSecond"),
        ("restOffset", "restingOffset", "physxCollision:restingOffset"),
        ('"PhysxMaterialAPI"', '"PhysxJointAPI"', "physxMaterial:frictionCombineMode"),
        ('"PhysxMimicJointAPI:rotZ"', '"PhysxMimicJointAPI:rotX"', "physxMimicJoint:rotZ:gearing"),
        ('"PGS"', '"pgs"', "physxScene:solverType"),
        ("float physics:mass", "double physics:mass", "physics:mass"),
        ("newton:damping", "newton:dampening", "newton:dampening"),
    ],
)
def test_a_wrong_name_type_token_or_schema_is_caught(scene, old, new, named):
    stage = scene(solver="pgs")
    layer = stage.GetRootLayer()
    layer.ImportFromString(layer.ExportToString().replace(old, new))
    assert named in audit(stage)[0]


@pytest.mark.parametrize("settings", [{}, {"solver": "tgs", "position_iterations": 200, "velocity_iterations": 0}])
def test_every_body_and_the_scenes_clamps_have_the_solver_settings(scene, file, settings):
    wanted = SolverSettings(**settings)
    for stage in (scene(**settings), file(**settings)):
        assert set(values(stage, "solverType").values()) == {wanted.solver.upper()}
        for kind, count in (("Position", wanted.position_iterations or 16), ("Velocity", wanted.velocity_iterations)):
            for owner in ("physxScene:min", "physxScene:max", "physxRigidBody:solver", "physxArticulation:solver"):
                assert set(values(stage, f"{owner}{kind}IterationCount").values()) == {count}
        assert set(values(stage, "maxDepenetrationVelocity").values()) == {MAX_DEPENETRATION_SPEED}


def test_a_margin_is_a_rest_offset_inside_the_contact_offset(file):
    stage = file()
    rests, reaches = values(stage, "restOffset"), values(stage, "contactOffset")
    assert (rests["egg"], rests["ball"]) == pytest.approx((0.02, 0))
    assert (reaches["egg"], reaches["ball"]) == pytest.approx((0.02 + CONTACT_OFFSET, CONTACT_OFFSET))


def test_hinges_have_limits_where_physx_needs_them(scene, file):
    """A file's mimics need them. So does every hinge whose angle the backend reads."""
    assert set(values(file(), "physics:upperLimit")) == {"a", "b"}
    assert set(values(scene(), "physics:upperLimit")) == {"a", "b", "d"}


def test_the_gpu_buffers_grow_with_the_contacts_and_stay_valid(scene):
    sizes = [
        {name: values(stage, name)["physics"] for _, name in TYPES if name.startswith("gpu")}
        for stage in (scene(1), scene(4096 * 1024), scene(10**12))
    ]
    assert sizes[0]["gpuMaxRigidContactCount"] == 524288  # PhysX's default
    assert sizes[1]["gpuTotalAggregatePairsCapacity"] >= 4096 * 1024
    for few, many, most in zip(*(each.values() for each in sizes), strict=True):
        assert 1024 <= few < many < most < 2**31


def test_the_timeline_has_a_range(scene):
    stage = scene()
    assert stage.GetEndTimeCode() > stage.GetStartTimeCode()
