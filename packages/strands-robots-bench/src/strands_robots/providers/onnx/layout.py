"""The file that says how an ONNX network meets a robot."""

from __future__ import annotations

import itertools
from pathlib import Path

import numpy as np

from strands_robots.core import checks
from strands_robots.core.datafile import located, read_data
from strands_robots.core.errors import ArgumentError
from strands_robots.policies import PDGains
from strands_robots.providers.onnx.terms import Term, numbers

_REQUIRED = ("joints", "observation", "default_pose", "action_scale")
_OPTIONAL = ("model", "sha256", "control_frequency", "kp", "kd")


class Layout:
    """A checked layout. Each list of numbers follows the order of `joints`, which is the network's."""

    def __init__(self, path: Path) -> None:
        data = read_data(path)
        with located(path):
            fields = checks.mapping("The layout", data, (*_REQUIRED, *_OPTIONAL), _REQUIRED)
            self.model = checks.optional(checks.path, "model", fields.get("model"))
            self.sha256 = checks.optional(checks.name, "sha256", fields.get("sha256"))
            self.control_frequency = checks.positive("control_frequency", fields.get("control_frequency", 50))
            self.joints = checks.names("joints", fields["joints"])
            count = len(self.joints)
            if not count or len(set(self.joints)) < count:
                raise checks.refuse("joints", "a non-empty list of different names", self.joints)
            self.default_pose = numbers("default_pose", fields["default_pose"], count)
            self.action_scale = numbers("action_scale", fields["action_scale"], count)
            if ("kp" in fields) != ("kd" in fields):
                raise ArgumentError("Give both kp and kd, or neither.")
            columns = [numbers(key, fields[key], count).tolist() for key in ("kp", "kd") if key in fields]
            self.gains = [PDGains(kp, kd) for kp, kd in zip(*columns, strict=True)]
            self.terms = []
            for i, entry in enumerate(checks.sequence("observation", fields["observation"])):
                with located(f"observation[{i}]"):
                    self.terms.append(Term(entry, count))
        self.scales = np.array([scale for term in self.terms for scale in term.scale])
        """For each value of the network's input."""
        edges = itertools.accumulate((term.width for term in self.terms), initial=0)
        self.columns = [slice(first, last) for first, last in itertools.pairwise(edges)]
        """Each term's part of that input."""
