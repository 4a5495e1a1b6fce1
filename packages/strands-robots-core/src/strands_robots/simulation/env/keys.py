"""The keys of the variations that an `Env` and an engine carry out."""

MASS_SUFFIX = ".mass"
FRICTION = "friction"
SERVO_GAIN = "servo_gain"
PAYLOAD = "payload"
PUSH = "push"
SENSOR_NOISE = "sensor_noise"
ACTION_LATENCY = "action_latency"
OBSERVATION_LATENCY = "observation_latency"
LIGHT = "light"
COLORS = "colors"
TEXTURES = "textures"
CAMERA_POSITION = "camera_position"
CAMERA_ROTATION = "camera_rotation"
DISTRACTORS = "distractors"
WORDING = "wording"

SEEN = frozenset({LIGHT, COLORS, TEXTURES, CAMERA_POSITION, CAMERA_ROTATION, DISTRACTORS})
"""Those that change how images are drawn."""

SENSED = (SENSOR_NOISE, OBSERVATION_LATENCY)
"""Those that change what is observed."""
TIMED = (*SENSED, ACTION_LATENCY, PUSH, PAYLOAD)
"""Those that need an `EpisodeClock`."""
