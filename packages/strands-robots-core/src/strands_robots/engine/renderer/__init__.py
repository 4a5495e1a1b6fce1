"""MuJoCo's OpenGL renderer, for any engine. It draws a scene from its coordinates and runs no physics."""

from strands_robots.engine.renderer._renderer import Renderer

__all__ = ["Renderer"]
