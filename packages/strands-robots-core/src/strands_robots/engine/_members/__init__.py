"""What `PhysicsEngine`'s members do, by topic.

Each function takes a `World`, under the engine's lock. It checks its arguments before it changes anything, and raises.
"""
