"""Makes MuJoCo backends with one fault each."""

import dataclasses

import mujoco

from strands_robots.backends.mujoco import MuJoCoPhysics, MuJoCoSimEngine


def wrapping(base, member, wrapper):
    """A subclass whose member is `wrapper(self, the original, ...)`."""

    def method(self, *args, **kwargs):
        return wrapper(self, getattr(base, member).__get__(self), *args, **kwargs)

    return type("Broken", (base,), {member: method})


def engine(member, wrapper):
    return wrapping(MuJoCoSimEngine, member, wrapper)


def port(member, wrapper):
    return engine("build_physics", lambda _, __, *args: wrapping(MuJoCoPhysics, member, wrapper)(*args))


def reading(member, change):
    return port(member, lambda _, original, *args, **kwargs: change(original(*args, **kwargs)))


def ignoring(parameter):
    return port("write_parameter", lambda _, original, name, values: name == parameter or original(name, values))


def model(change):
    """An engine that mistranslates the scene."""

    def build(_, original, scene, num_envs):
        copy = scene.model.__copy__()
        change(copy)
        mujoco.mj_setConst(copy, mujoco.MjData(copy))
        return original(dataclasses.replace(scene, model=copy), num_envs)

    return engine("build_physics", build)
