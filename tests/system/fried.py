"""A Shack-Hartmann sensor with an actuator at each lenslet's corner. Lengths are in lenslets."""

import numpy as np

BOX = 6  # px
SHARPNESS = -np.log(0.2)  # of a Gaussian bump with 20% at its neighbour


def disc(across, radius):
    """The (x, y) of a centred grid's points within the radius, row by row, and their mask."""
    y, x = np.mgrid[:across, :across] - (across - 1) / 2
    inside = np.hypot(x, y) <= radius
    return np.c_[x[inside], y[inside]], inside


class Fried:
    def __init__(self, across=8, margin=0.5):
        self.across = across
        self.lenslets, lit = disc(across, across / 2)
        self.places, self.map = disc(across + 1, across / 2 + margin)
        self.actuators = len(self.places)
        corners = BOX * np.argwhere(lit)[:, ::-1]
        self.boxes = np.c_[corners, np.full_like(corners, BOX)]
        self.interaction = self.response(self.places)
        self.waffle = (-1.0) ** (self.places.sum(axis=1) + across)

    def response(self, places):
        """Each bump's rise from one edge of a lenslet to the other, averaged along the edges."""
        x, y = (self.lenslets.T[:, :, None] - places.T[:, None]).astype("f4")

        def bump(distance):
            return np.exp(-np.float32(SHARPNESS) * np.minimum(distance**2, 20))

        def rise(along, across):
            width = bump(across - 1 / 3) + bump(across) + bump(across + 1 / 3)
            return (bump(along + 0.5) - bump(along - 0.5)) * width / 3

        return np.r_[rise(x, y), rise(y, x)].astype(float)

    def tilts(self):
        """The slopes of a tilt along x and of one along y."""
        return np.repeat(np.eye(2), len(self.lenslets), axis=0)

    def noisy(self, part_of_peak, seed=1):
        noise = np.random.default_rng(seed).normal(size=self.interaction.shape)
        return self.interaction + part_of_peak * np.abs(self.interaction).max() * noise
