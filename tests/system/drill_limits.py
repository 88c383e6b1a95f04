"""A random mirror, with every kind of limit within reach of the drills' closed loop."""

import itertools

import numpy as np

FAR_STEPS = 8  # from the park shape, before a blow falls
SLOPES = 16  # of tests/plugins/drill_camera.c


def rounded(values):
    """To the 32 bits that the service keeps of an array."""
    return np.asarray(values, "f4").astype(float)


class RandomLimits:
    def __init__(self, rng):
        self.rng = rng
        self.mask = np.ones(rng.integers(4, 7, 2), "u1")
        self.mask[[0, 0, -1, -1], [0, -1, 0, -1]] = rng.integers(2, size=4)
        self.actuators = int(self.mask.sum())
        self.stroke = 10 ** rng.uniform(-1, 2)
        self.middle = rng.choice([0, 0, self.stroke])  # some mirrors only pull
        self.low = rounded(self.middle - self.shape(0.6, 1))
        self.high = rounded(self.middle + self.shape(0.6, 1))
        self.step = self.stroke * rng.uniform(0.008, 0.02)
        self.difference = self.stroke * rng.uniform(0.6, 1.6)
        self.choose_special_actuators()
        self.flat = self.gentle_shape()
        self.park, self.other_park = self.park_shape(), self.park_shape()
        self.other_park[self.disabled] = self.park[self.disabled]
        at_rest = np.abs([self.flat, self.park, self.other_park]).sum(axis=1).max()
        # The sum stops the whole mirror, which must first get far even if all of it moves one way.
        room = (FAR_STEPS + 1) * self.step + self.stroke * rng.uniform(
            0, 0.02 if self.middle else 0.4
        )
        self.sum = at_rest + room * self.actuators

    def shape(self, least, most):
        """A value for each actuator, between these parts of the stroke."""
        return self.stroke * self.rng.uniform(least, most, self.actuators)

    def gentle_shape(self):
        """Of few bits, like the slaves' weights, so that a parked slave has one exact value."""
        grain = 2 ** np.floor(np.log2(self.stroke) - 10)
        return np.round((self.middle + self.shape(-0.08, 0.08)) / grain) * grain

    def park_shape(self):
        shape = self.gentle_shape()
        for slave, masters in self.slaves:
            shape[slave] = self.flat[slave] + sum(w * (shape[m] - self.flat[m]) for m, w in masters)
        return shape

    def matrix(self):
        """One that asks for about a step in each frame, or for several."""
        size = self.step * self.rng.uniform(0.5, 3)
        return self.rng.normal(0, size, (self.actuators, SLOPES))

    def choose_special_actuators(self):
        rng = self.rng
        order = rng.permutation(self.actuators).tolist()
        self.disabled = order[: rng.integers(1, 3)]
        self.slaves = []
        for slave in order[2 : 2 + rng.integers(3)]:
            masters = rng.choice(order[4:], rng.integers(1, 4), replace=False).tolist()
            weights = np.ceil(rng.dirichlet(np.ones(len(masters))) * rng.uniform(10, 20)) / 16
            self.slaves.append((slave, list(zip(masters, weights.tolist(), strict=True))))

    def neighbours(self):
        places = enumerate(np.argwhere(self.mask).tolist())
        return [
            (i, j)
            for (i, a), (j, b) in itertools.combinations(places, 2)
            if abs(a[0] - b[0]) + abs(a[1] - b[1]) == 1
        ]

    def steps_from_park(self, shape):
        return np.abs(np.asarray(shape[: self.actuators]) - self.park).max() / self.step

    def rules(self):
        """As the fake mirror takes them."""
        arrays = {name: getattr(self, name).tolist() for name in ("low", "high", "flat", "park")}
        names = ("step", "difference", "sum", "disabled", "slaves")
        rest = {name: getattr(self, name) for name in names}
        return {**arrays, **rest, "neighbours": self.neighbours()}

    def keys(self):
        """As the service takes them."""
        rows = [(slave, *master) for slave, masters in self.slaves for master in masters]
        return {
            "mirror.actuators": self.actuators,
            "mirror.min": self.middle - self.stroke,
            "mirror.max": self.middle + self.stroke,
            "mirror.actuator_min": self.low,
            "mirror.actuator_max": self.high,
            "mirror.max_step": self.step,
            "mirror.map": self.mask,
            "mirror.max_difference": self.difference,
            "mirror.max_sum": self.sum,
            "mirror.disabled": ",".join(map(str, self.disabled)),
            "mirror.flat": self.flat,
            "mirror.park": self.park,
            **({"mirror.slaves": np.array(rows)} if rows else {}),
        }
