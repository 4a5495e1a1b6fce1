"""Which geoms touch, and how a contact holds."""

from __future__ import annotations

import math

from strands_robots.conformance.lab import G, Lab
from strands_robots.conformance.rig import (
    INERTIAL,
    MASS,
    RADIUS,
    SAG,
    SOFT,
    Rig,
    ball,
    cart,
    motors,
    rig_clause,
    table,
    weight,
)

_GAP = 0.02
_CUBE = "-1 -1 -1  1 -1 -1  -1 1 -1  1 1 -1  -1 -1 1  1 -1 1  -1 1 1  1 1 1"
_SPHERE = f'<geom size="{RADIUS}"/>'
_ABOVE = f'pos="0 0 {2 * RADIUS + _GAP}"'
_SOFT = 'solref="{}" solimp="{}"'.format(*SOFT)


def _pair(attributes: str = "") -> str:
    return f'<contact><pair geom1="table" geom2="ball" {attributes}/></contact>'


def _height(lab: Lab, of_table: str, of_ball: str, *sections: str) -> float:
    """How far above the table's top a dropped ball's underside is after a while."""
    rig = Rig(lab, table(of_table) + ball(of_ball, RADIUS + _GAP), *sections)
    return float(rig.run(1).body("ball")[2] - RADIUS)


def _falls(lab: Lab, what: str, height: float) -> None:
    lab.near(what, height, _GAP - G / 2, 0.02)


def _rests(lab: Lab, what: str, height: float, expected: float = 0.0) -> None:
    lab.near(what, height, expected, 1.5e-3)


def _rebound(rig: Rig, drop: float) -> float:
    """The share of its drop that the ball regains."""
    fall = math.sqrt(2 * drop / G)
    rig.run(fall + 0.03)
    return float(max(rig.run(0.01).body("ball")[2] for _ in range(round(130 * fall))) - RADIUS) / drop


@rig_clause(hint="A geom whose contype and conaffinity are both 0 is only drawn. Give it no collider.")
def visual_geoms_touch_nothing(lab: Lab) -> None:
    """A ball falls through a table that is only a picture."""
    _falls(lab, "its height", _height(lab, 'contype="0" conaffinity="0"', ""))


@rig_clause(hint="geom_size holds half extents. Pass on geom_pos and geom_quat, and mind the axis of a capsule.")
def every_shape_rests_on_a_box(lab: Lab) -> None:
    """Each shape, set off from its body's origin and turned on its side, holds that body up on a table."""
    shapes = {
        'type="box" size="0.05 0.02 0.08"': 0.02,
        'type="capsule" size="0.03 0.1"': 0.03,
        'type="cylinder" size="0.04 0.1"': 0.04,
        'type="ellipsoid" size="0.06 0.03 0.09"': 0.03,
        'type="mesh" mesh="brick"': 0.025,
        'type="sphere" size="0.035"': 0.035,
    }
    geoms = (f'<geom {shape} pos="0 0 -0.1" quat="1 1 0 0"/>' for shape in shapes)
    bodies = "".join(weight(f"z{i}", body=f'pos="{i / 2} 0 0.15"', inside=geom) for i, geom in enumerate(geoms))
    rig = Rig(lab, table() + bodies, f'<asset><mesh name="brick" vertex="{_CUBE}" scale="0.04 0.025 0.07"/></asset>')
    rig.run(0.6)
    for i, (shape, half_height) in enumerate(shapes.items()):
        _rests(lab, f"the height of [{shape}]", rig.body(f"z{i}")[2], 0.1 + half_height)


@rig_clause(hint="Contacts have no restitution.")
def nothing_bounces(lab: Lab) -> None:
    """A ball that is dropped from 30 cm regains less than a tenth of that."""
    lab.near("the share that it regains", _rebound(Rig(lab, table() + ball(height=RADIUS + 0.3)), 0.3), 0, 0.1)


@rig_clause(hint="A contact pushes both of its bodies equally, and links of different trees collide.")
def momentum_is_kept(lab: Lab) -> None:
    """A cart that runs into another shares its momentum with it."""
    rig = Rig(lab, cart("x", inside=_SPHERE) + cart("y", body='pos="0.3 0 0"', inside=_SPHERE), motors("x"))
    rig.run(0.1, x=10 * MASS).run(0.5, x=0.0)
    lab.close("the sum of their speeds", rig.speed("x") + rig.speed("y"), 1.0)
    lab.near("the second's speed", rig.speed("y"), 0.5, 0.15)


@rig_clause(hint="Filter out a body and its parent, and with them all that is welded to either.")
def a_child_passes_through_its_parent(lab: Lab) -> None:
    """A body never touches its parent, nor what is welded to that parent."""
    for parent in (_SPHERE, f"<body>{INERTIAL}{_SPHERE}</body>"):
        rig = Rig(lab, cart(inside=parent + weight(body=_ABOVE, inside=_SPHERE)))
        _falls(lab, "how far it has moved", _GAP + rig.run(1).position("z"))


@rig_clause(hint="Switch an articulation's self-collisions on.")
def links_of_one_robot_touch(lab: Lab) -> None:
    """A body rests on its grandparent."""
    rig = Rig(lab, cart(inside=_SPHERE + cart("y", axis="0 1 0", inside=weight(body=_ABOVE, inside=_SPHERE))))
    _rests(lab, "how far it has moved", rig.run(0.5).position("z"), -_GAP)


@rig_clause(hint="MJCF filters out a parent only if that can move. Put a massless link between a base and its child.")
def a_child_touches_its_fixed_base(lab: Lab) -> None:
    """A body rests on a parent that is fixed to the world."""
    rig = Rig(lab, f"<body>{_SPHERE}{weight(body=_ABOVE, inside=_SPHERE)}</body>")
    _rests(lab, "how far it has moved", rig.run(0.5).position("z"), -_GAP)


@rig_clause("parent_contacts", hint="With the flag filterparent off, links that share a joint collide.")
def parent_contacts(lab: Lab) -> None:
    """With `filterparent` off, a body rests on its parent."""
    bodies = cart(inside=_SPHERE + weight(body=_ABOVE, inside=_SPHERE))
    rig = Rig(lab, bodies, '<option><flag filterparent="disable"/></option>')
    _rests(lab, "how far it has moved", rig.run(0.5).position("z"), -_GAP)


@rig_clause(
    "collision_masks", hint="Two geoms touch if the contype of either shares a bit with the other's conaffinity."
)
def masks(lab: Lab) -> None:
    """A ball lands on a table if their masks match in either direction, and otherwise falls through."""
    of_table = 'contype="2" conaffinity="4"'
    _rests(lab, "with the ball's contype matching", _height(lab, of_table, 'contype="12" conaffinity="0"'))
    _rests(lab, "with its conaffinity matching", _height(lab, of_table, 'contype="0" conaffinity="3"'))
    _falls(lab, "with neither matching", _height(lab, of_table, of_table))


@rig_clause("contact_exclusions", hint="Filter out the two bodies of each exclude_signature, and only those.")
def exclusions(lab: Lab) -> None:
    """A ball falls through a shelf that it is excluded from, and lands on the table below."""
    shelf = '<body name="shelf" pos="0 0 0.1"><geom type="box" size="0.2 0.2 0.02"/></body>'
    rig = Rig(lab, table() + shelf + ball(height=0.2), '<contact><exclude body1="shelf" body2="ball"/></contact>')
    _rests(lab, "its height", rig.run(1).body("ball")[2], RADIUS)


@rig_clause("contact_pairs", hint="The geoms of a pair touch each other whatever their masks say.")
def pairs(lab: Lab) -> None:
    """A ball that collides with nothing else lands on a table that it is paired with, or on the file's own floor."""
    ghost = 'contype="0" conaffinity="0"'
    _rests(lab, "its height on the table", _height(lab, ghost, ghost, _pair()))
    rig = Rig(lab, '<geom name="table" type="plane" size="1 1 1"/>' + ball(ghost), _pair(), ground=True)
    _rests(lab, "its height on the ground", rig.run(0.5).body("ball")[2], RADIUS)


@rig_clause("contact_margins", hint="A contact begins at the sum of its geoms' geom_margin: a rest offset.")
def margins(lab: Lab) -> None:
    """A ball rests the sum of the two margins above the table."""
    _rests(lab, "its height", _height(lab, 'margin="0.004"', 'margin="0.008"'), 0.012)


@rig_clause("contact_pairs", "contact_margins", hint="pair_margin replaces the geoms' margins.")
def margin_of_a_pair(lab: Lab) -> None:
    """A ball rests its pair's margin above the table."""
    _rests(lab, "its height", _height(lab, "", "", _pair('margin="0.01"')), 0.01)


@rig_clause("soft_contacts", hint="The contact is a spring and a damper that geom_solref and geom_solimp define.")
def soft(lab: Lab) -> None:
    """A soft ball sinks by g (1 - impedance) times its time constant squared."""
    both = f'{_SOFT} condim="1"'
    lab.close("its height", _height(lab, both, both), -SAG, 0.05)


@rig_clause("contact_pairs", "soft_contacts", hint="pair_solref and pair_solimp replace the geoms'.")
def soft_pair(lab: Lab) -> None:
    """A ball sinks as its pair's parameters say."""
    lab.close("its height", _height(lab, "", "", _pair(f'{_SOFT} condim="1"')), -SAG, 0.05)


@rig_clause("contact_mixing", hint="With opt.solmix set to series, the two geoms' springs act in series.")
def soft_in_series(lab: Lab) -> None:
    """With `solmix="series"`, a contact has the mean of its geoms' compliances."""
    hard = f'solref="0.02 1" solimp="{SOFT[1]}" condim="1"'
    height = _height(lab, hard, f'{_SOFT} condim="1"', '<option solmix="series"/>')
    lab.close("its height", height, -SAG * (1 + (0.02 / 0.1) ** 2) / 2, 0.05)


@rig_clause(
    "contact_override", hint="With the flag override, opt.o_margin, o_solref and o_solimp replace every contact's."
)
def overridden(lab: Lab) -> None:
    """The options override a contact's margin and softness."""
    option = '<option o_margin="0.02" o_solref="{}" o_solimp="{}"><flag override="enable"/></option>'.format(*SOFT)
    lab.close("its height", _height(lab, 'condim="1"', 'condim="1"', option), 0.02 - SAG, 0.05)


@rig_clause("bouncing_contacts", hint="A geom_solref with no damping is a perfectly elastic contact.")
def bounces(lab: Lab) -> None:
    """A ball with an undamped contact bounces back to where it was dropped from."""
    elastic = 'solref="-10000 0"'
    lab.near(
        "the share that it regains", _rebound(Rig(lab, table(elastic) + ball(elastic, RADIUS + 0.1)), 0.1), 1, 0.15
    )


@rig_clause("contact_adhesion", hint="A contact can pull with up to geom_adhesion, or its pair's pair_adhesion.")
def adhesion(lab: Lab) -> None:
    """A sticky ball hangs from a table if the adhesion is more than its weight, and otherwise drops off."""
    for newtons, hangs in ((2 * MASS * G, True), (MASS * G / 2, False)):
        sticky = f'adhesion="{newtons}" gap="0.005"'
        for of_ball, sections in ((sticky, ()), ("", (_pair(sticky),))):
            rig = Rig(lab, table() + ball(of_ball), *sections, gravity=G).run(0.3)
            lab.same(f"it hangs by {newtons:.1f} N", rig.body("ball")[2] < RADIUS + 0.005, hangs)


@rig_clause("height_fields", hint="hfield_data is from 0 to 1, times hfield_size[2]. Its rows run along y.")
def height_field(lab: Lab) -> None:
    """A ball rests on the raised half of a height field."""
    field = (
        f'<asset><hfield name="step" nrow="4" ncol="4" size="1.5 1.5 0.2 0.5" elevation="{"0 0 1 1 " * 4}"/></asset>'
    )
    rig = Rig(lab, '<geom type="hfield" hfield="step" pos="-0.8 0.1 0"/>' + ball(height=0.27), field)
    _rests(lab, "its height", rig.run(0.6).body("ball")[2], 0.2 + RADIUS)


@rig_clause("sdf_geoms", hint="An sdf geom collides as its mesh's signed distance field.")
def signed_distance_field(lab: Lab) -> None:
    """A ball rests on a block that is a signed distance field."""
    block = f'<asset><mesh name="block" vertex="{_CUBE}" scale="0.2 0.2 0.1"/></asset>'
    rig = Rig(lab, '<geom type="sdf" mesh="block"/>' + weight(body='pos="0 0 0.17"', inside=_SPHERE), block)
    lab.near("its height", rig.run(0.6).body("z")[2], 0.1 + RADIUS, 4e-3)
