"""Each field of MuJoCo's model is either broken here, and caught by the kit, or has a reason why it is not."""

import fnmatch
import functools

import mujoco
import numpy as np
import pytest

from broken_engines import model
from strands_robots.conformance import check

IDENTITY = [1, 0, 0, 0]
SOLREF = [0.02, 1]
SOLIMP = [0.9, 0.95, 0.001, 0.5, 2]
HINGE = int(mujoco.mjtJoint.mjJNT_HINGE)
SLIDE = int(mujoco.mjtJoint.mjJNT_SLIDE)


def double(values):
    return 2 * values


def shifted(values):
    return np.roll(values, 1, axis=0)


MUTATIONS = [
    # The field; what it becomes, which is mostly what an engine that dropped it would have; the check that notices.
    ("qpos0", 0, "bodies.reference_position"),
    ("qpos_spring", 0, "joints.springs"),
    ("body_pos", 0, "bodies.joint_anchor_and_axis"),
    ("body_quat", IDENTITY, "bodies.joint_anchor_and_axis"),
    ("body_ipos", 0, "physics.pendulum"),
    ("body_iquat", IDENTITY, "bodies.gyroscopic_forces"),
    ("body_mass", double, "bodies.welded_bodies"),
    ("body_inertia", double, "bodies.reaction_wheel"),
    ("body_gravcomp", 0, "bodies.gravity_compensation"),
    ("body_gravcomp", np.ceil, "bodies.partial_gravity_compensation"),
    ("jnt_type", lambda kinds: np.where(kinds == HINGE, SLIDE, kinds), "bodies.reaction_wheel"),
    ("jnt_pos", 0, "bodies.joint_anchor_and_axis"),
    ("jnt_axis", [0, 0, 1], "bodies.slide_axis"),
    ("jnt_limited", 0, "bodies.hinge_limits"),
    ("jnt_limited", 0, "joints.ball_joint_limit"),
    ("jnt_range", np.radians, "bodies.hinge_limits"),
    ("jnt_margin", 0, "joints.limit_margin"),
    ("jnt_solref", SOLREF, "joints.soft_limit"),
    ("jnt_solimp", SOLIMP, "joints.soft_limit"),
    ("jnt_stiffness", 0, "joints.springs"),
    ("jnt_stiffness", 0, "joints.free_joint_spring_and_friction"),
    ("jnt_stiffnesspoly", 0, "joints.polynomial_forces"),
    ("jnt_springyield", 100, "joints.plastic_spring"),
    ("jnt_actfrclimited", 0, "actuators.joint_force_limit"),
    ("jnt_actfrcrange", double, "actuators.joint_force_limit"),
    ("jnt_actgravcomp", 0, "bodies.actuator_gravity_compensation"),
    ("dof_armature", 0, "joints.armature"),
    ("dof_armature", 0, "joints.ball_joint_forces"),
    ("dof_damping", 0, "joints.damping"),
    ("dof_damping", 0, "joints.free_joint_damping"),
    ("dof_damping", 0, "joints.free_joint_forces"),
    ("dof_dampingpoly", 0, "joints.polynomial_forces"),
    ("dof_frictionloss", 0, "joints.friction"),
    ("dof_frictionloss", 0, "joints.friction_under_a_servo"),
    ("geom_type", lambda kinds: np.where(kinds == 4, 2, kinds), "collisions.every_shape_rests_on_a_box"),
    ("geom_size", lambda sizes: 0.9 * sizes, "collisions.every_shape_rests_on_a_box"),
    ("geom_pos", lambda places: places * [1, 1, 0.9], "collisions.every_shape_rests_on_a_box"),
    ("geom_quat", IDENTITY, "collisions.every_shape_rests_on_a_box"),
    ("geom_contype", lambda masks: masks | 4, "collisions.masks"),
    ("geom_conaffinity", lambda masks: masks | 2, "collisions.masks"),
    ("geom_condim", 3, "friction.frictionless"),
    ("geom_condim", 3, "friction.torsional"),
    ("geom_condim", 4, "friction.rolling"),
    ("geom_priority", 0, "friction.priority"),
    ("geom_friction", lambda rows: rows.mean(axis=0), "friction.the_larger_wins"),
    ("geom_friction", lambda rows: rows * [1, 0.5, 1], "friction.torsional"),
    ("geom_friction", lambda rows: rows * [1, 1, 0.5], "friction.rolling"),
    ("geom_solref", SOLREF, "collisions.soft"),
    ("geom_solref", SOLREF, "collisions.bounces"),
    ("geom_solref", [-10000, 0], "collisions.nothing_bounces"),
    ("geom_solimp", SOLIMP, "collisions.soft"),
    ("geom_margin", 0, "collisions.margins"),
    ("geom_gap", 0, "transmissions.adhesion"),
    ("geom_adhesion", 0, "collisions.adhesion"),
    ("geom_surfacevel", 0, "friction.conveyor"),
    ("geom_fluid", 0, "options.ellipsoid_drag"),
    ("mesh_vert", lambda vertices: 0.8 * vertices, "collisions.every_shape_rests_on_a_box"),
    ("hfield_data", 0, "collisions.height_field"),
    ("hfield_size", lambda sizes: sizes * [1, 1, 0.9, 1], "collisions.height_field"),
    ("oct_coeff", lambda distances: distances + 0.02, "collisions.signed_distance_field"),
    ("site_pos", 0, "transmissions.thruster"),
    ("site_quat", IDENTITY, "transmissions.thruster"),
    ("exclude_signature", 0, "collisions.exclusions"),
    ("pair_geom1", lambda geoms: 1 - geoms, "collisions.pairs"),
    ("pair_geom2", lambda geoms: 1 - geoms, "collisions.pairs"),
    ("pair_dim", 3, "friction.of_a_pair"),
    ("pair_friction", 1, "friction.of_a_pair"),
    ("pair_friction", lambda rows: rows[:, [0, 0, 2, 3, 4]], "friction.anisotropic"),
    ("pair_solref", SOLREF, "collisions.soft_pair"),
    ("pair_solimp", SOLIMP, "collisions.soft_pair"),
    ("pair_solreffriction", 0, "friction.elastic"),
    ("pair_margin", 0, "collisions.margin_of_a_pair"),
    ("pair_gap", 0, "transmissions.adhesion_of_a_pair"),
    ("pair_adhesion", 0, "collisions.adhesion"),
    ("eq_type", int(mujoco.mjtEq.mjEQ_CONNECT), "equalities.weld"),
    ("eq_obj1id", 0, "equalities.mimic_gears"),
    ("eq_obj2id", -1, "equalities.mimic_gears"),
    ("eq_obj2id", -1, "equalities.between_tendons"),
    ("eq_active0", 0, "equalities.four_bar_linkage"),
    ("eq_active0", 0, "equalities.connect_to_the_world"),
    ("eq_active0", 1, "equalities.inactive"),
    ("eq_data", lambda rows: rows * (np.arange(rows.shape[1]) != 0), "equalities.mimic_offset"),
    ("eq_data", np.sign, "equalities.mimic_in_a_chain"),
    ("eq_data", lambda rows: rows * (np.arange(rows.shape[1]) < 2), "equalities.polynomial_and_lock"),
    ("eq_data", lambda rows: rows * (np.arange(rows.shape[1]) != 10), "equalities.weld"),
    ("eq_solref", SOLREF, "equalities.soft"),
    ("eq_solimp", SOLIMP, "equalities.soft"),
    ("tendon_stiffness", 0, "tendons.spring"),
    ("tendon_lengthspring", 0, "tendons.spring"),
    ("tendon_damping", 0, "tendons.damping"),
    ("tendon_frictionloss", 0, "tendons.friction_and_armature"),
    ("tendon_armature", 0, "tendons.friction_and_armature"),
    ("tendon_limited", 0, "tendons.through_sites"),
    ("tendon_range", double, "tendons.limit"),
    ("tendon_margin", 0, "tendons.limit"),
    ("tendon_solref_lim", SOLREF, "tendons.limit"),
    ("tendon_solimp_lim", SOLIMP, "tendons.limit"),
    ("tendon_stiffnesspoly", 0, "tendons.polynomial_forces"),
    ("tendon_dampingpoly", 0, "tendons.polynomial_forces"),
    ("tendon_springyield", 100, "tendons.plastic_spring"),
    ("tendon_actfrclimited", 0, "transmissions.tendon"),
    ("tendon_actfrcrange", double, "transmissions.tendon"),
    ("wrap_prm", 1, "transmissions.tendon"),
    ("wrap_prm", 1, "tendons.pulley"),
    ("wrap_prm", -1, "tendons.around_a_geom"),
    ("wrap_objid", shifted, "transmissions.tendon"),
    ("actuator_trntype", int(mujoco.mjtTrn.mjTRN_JOINT), "transmissions.tendon"),
    ("actuator_trnid", shifted, "bodies.joint_speeds_are_not_clamped"),
    ("actuator_trnid", lambda rows: np.column_stack([rows[:, 0], rows[:, 0] * 0 - 1]), "transmissions.reference_site"),
    ("actuator_gear", [1, 0, 0, 0, 0, 0], "actuators.gain_bias_and_gear"),
    ("actuator_gear", [1, 0, 0, 0, 0, 0], "transmissions.free_joint"),
    ("actuator_cranklength", double, "transmissions.slider_crank"),
    ("actuator_gaintype", 0, "actuators.damper"),
    ("actuator_gaintype", 0, "actuators.muscle"),
    ("actuator_gainprm", double, "actuators.gain_bias_and_gear"),
    ("actuator_gainprm", double, "actuators.dc_motor"),
    ("actuator_biastype", 0, "actuators.velocity_servo"),
    ("actuator_biasprm", lambda rows: rows * (np.arange(10) != 0), "actuators.gain_bias_and_gear"),
    ("actuator_biasprm", lambda rows: rows * (np.arange(10) != 2), "transmissions.site_servo"),
    ("actuator_dyntype", int(mujoco.mjtDyn.mjDYN_INTEGRATOR), "actuators.filtered"),
    ("actuator_dynprm", double, "actuators.filtered"),
    ("actuator_actlimited", 0, "actuators.integrated"),
    ("actuator_actrange", double, "actuators.integrated"),
    ("actuator_actearly", 0, "actuators.early_activation"),
    ("actuator_forcelimited", 0, "actuators.shared_joint"),
    ("actuator_forcerange", lambda rows: rows[:, 1:] * [-1, 1], "actuators.motor_force_range"),
    ("actuator_forcerange", lambda rows: rows[:, 1:] * [-1, 1], "actuators.lopsided_servo"),
    ("actuator_lengthrange", [0, 0.6], "actuators.muscle"),
    ("actuator_delay", 0, "actuators.delay"),
    ("actuator_damping", 0, "actuators.reflected"),
    ("actuator_armature", 0, "actuators.reflected"),
    ("actuator_dampingpoly", 0, "actuators.polynomial_damping"),
    ("actuator_group", 0, "options.actuator_groups"),
    ("flex_edgestiffness", double, "options.flex"),
    ("plugin_attr", lambda text: np.where(text == ord("2"), ord("4"), text), "options.plugin"),
    ("opt.timestep", double, "physics.free_fall"),
    ("opt.gravity", [0, 0, -9.81], "physics.gravity"),
    ("opt.density", 0, "options.density"),
    ("opt.viscosity", 0, "options.viscosity_and_wind"),
    ("opt.wind", 0, "options.viscosity_and_wind"),
    ("opt.impratio", 1, "robots.friction_options_survive"),
    ("opt.cone", 0, "friction.the_same_in_every_direction"),
    ("opt.fricmix", 0, "friction.other_rules"),
    ("opt.solmix", 0, "collisions.soft_in_series"),
    ("opt.o_friction", 1, "friction.overridden"),
    ("opt.o_margin", 0, "collisions.overridden"),
    ("opt.o_solref", SOLREF, "collisions.overridden"),
    ("opt.o_solimp", SOLIMP, "collisions.overridden"),
    ("opt.disableactuator", 0, "options.actuator_groups"),
    ("opt.sleep_tolerance", 1e-9, "options.sleep"),
    ("mjENBL_SLEEP", None, "options.sleep"),
    ("mjENBL_OVERRIDE", None, "collisions.overridden"),
    ("mjDSBL_FILTERPARENT", None, "collisions.parent_contacts"),
    *(
        (f"mjDSBL_{flag}", None, "options.flags")
        for flag in (
            "CONSTRAINT",
            "EQUALITY",
            "FRICTIONLOSS",
            "LIMIT",
            "CONTACT",
            "SPRING",
            "DAMPER",
            "GRAVITY",
            "ACTUATION",
        )
    ),
]

REASONS = {
    "It is drawn, named or measured, and exerts no force.": """
        cam_* light_* mat_* tex_* skin_* sensor_* text_* numeric_* tuple_* name_* names* *_pathadr *_user
        geom_rgba geom_matid geom_group geom_castshadow jnt_group site_rgba site_matid site_group site_size site_type
        site_dataid tendon_rgba tendon_matid tendon_group tendon_width mesh_normal* mesh_texcoord* mesh_facenormal
        mesh_facetexcoord opt.magnetic mjDSBL_SENSOR mjENBL_ENERGY mjENBL_FWDINV mjENBL_INVDISCRETE""",
    "Core applies it before the port: keyframes become states, and controls arrive inside their ranges.": """
        key_* actuator_ctrllimited actuator_ctrlrange mjDSBL_CLAMPCTRL""",
    "It is the model's structure or an address in its arrays. Changing it alone corrupts MuJoCo's memory.": """
        body_parentid body_rootid body_weldid body_mocapid body_treeid body_*adr body_*num body_plugin jnt_bodyid
        jnt_*adr jnt_actuatorid dof_bodyid dof_jntid dof_parentid dof_treeid dof_Madr geom_bodyid geom_dataid
        geom_plugin site_bodyid eq_objtype wrap_type tendon_type tendon_adr tendon_num tendon_actuatorid tendon_tree*
        tendon_plasticadr actuator_*adr actuator_*num actuator_ctrlspec actuator_history actuator_plugin hfield_adr
        hfield_nrow hfield_ncol mesh_*adr mesh_*num plugin plugin_attradr plugin_state* tree_body* tree_dof*""",
    "The compiler works it out from fields that are broken above.": """
        B_* D_* M_* map* ten_J_* efm* bvh_* oct_aabb oct_child oct_depth *_sameframe *_invweight0 *_length0
        body_simple body_subtreemass body_contype body_conaffinity body_margin dof_M0 dof_length dof_simplenum
        geom_aabb geom_rbound pair_signature actuator_acc0 mesh_face mesh_graph mesh_poly* mesh_extrema mesh_pos
        mesh_quat mesh_scale""",
    "It chooses how MuJoCo approximates rigid motion. A correct engine has its own way, and no closed form tells.": """
        opt.integrator opt.solver opt.jacobian opt.*iterations opt.tolerance opt.ls_tolerance opt.noslip_tolerance
        opt.ccd_tolerance opt.sdf_initpoints dof_solref dof_solimp tendon_solref_fri tendon_solimp_fri mjDSBL_WARMSTART
        mjDSBL_REFSAFE mjDSBL_MIDPHASE mjDSBL_EULERDAMP mjDSBL_AUTORESET mjDSBL_NATIVECCD mjDSBL_ISLAND mjDSBL_MULTICCD
        mjENBL_DIAGEXACT mjENBL_SPECULATIVE""",
    "It acts only with a feature that is claimed or refused whole, and that has one check: flexes, or sleeping.": """
        flex_* flexedge_* mjENBL_IPC tree_sleep_policy""",
    "Each of its bits stands here by name.": "opt.disableflags opt.enableflags",
}


def all_fields():
    blank = mujoco.MjSpec().compile()
    arrays = [name for name in dir(blank) if name[0] != "_" and isinstance(getattr(blank, name), np.ndarray)]
    options = [f"opt.{name}" for name in dir(blank.opt) if name[0] != "_"]
    flags = [*mujoco.mjtDisableBit.__members__, *mujoco.mjtEnableBit.__members__]
    return [*arrays, *options, *(flag for flag in flags if "_" in flag)]


def mutate(field, change, compiled):
    if field.startswith("mj"):
        bits = mujoco.mjtDisableBit if "DSBL" in field else mujoco.mjtEnableBit
        word = "disableflags" if "DSBL" in field else "enableflags"
        setattr(compiled.opt, word, getattr(compiled.opt, word) & ~int(getattr(bits, field)))
        return
    owner = compiled.opt if field.startswith("opt.") else compiled
    name = field.removeprefix("opt.")
    values = getattr(owner, name)
    changed = change(values) if callable(change) else change
    if isinstance(values, np.ndarray):
        values[...] = changed
    else:
        setattr(owner, name, changed)


@pytest.mark.parametrize(("field", "change", "check_id"), MUTATIONS, ids=[f"{m[0]}-{m[2]}" for m in MUTATIONS])
def test_the_kit_catches_a_broken_field(field, change, check_id):
    [failure] = check(model(functools.partial(mutate, field, change)), only=[check_id]).failures
    assert not failure.measurements[-1].within, failure.message  # by what it measured, and not by some exception


def test_the_mutants_fail_by_their_mutations_alone():
    report = check(model(lambda compiled: None), only=sorted({check_id for *_, check_id in MUTATIONS}))
    assert report.ok, str(report)


def test_every_field_is_broken_or_has_a_reason():
    fields = all_fields()
    patterns = " ".join(REASONS.values()).split()
    excused = {field for pattern in patterns for field in fnmatch.filter(fields, pattern)}
    assert sorted(set(fields) - excused - {field for field, *_ in MUTATIONS}) == []
    assert [pattern for pattern in patterns if not fnmatch.filter(fields, pattern)] == []
