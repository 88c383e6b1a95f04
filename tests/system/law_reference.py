"""The control laws of docs/reference/laws.md in float64 numpy, as plain difference equations.

It shares nothing with the program, and knows nothing of folding, drifts or side matrices.
"""

import copy
from dataclasses import dataclass, field, fields

import numpy as np
from numpy.polynomial.polynomial import polyval

AGES = [1, 2, 3, 4, 6, 8, 11, 15, 20, 26, 34, 44, 56, 72, 92]


def as_text(value):
    """A list key, as the INI file has it."""
    return ", ".join(" ".join(map(str, np.atleast_1d(item))) for item in value)


@dataclass
class Law:
    """The fields are named after their keys in [control]."""

    law: str
    matrix: np.ndarray
    gain: float = 0.4
    leak: float = 0.01
    actuator_gains: np.ndarray | None = None
    actuator_leaks: np.ndarray | None = None
    actuator_limits: np.ndarray | None = None
    modes: np.ndarray | None = None
    mode_gains: np.ndarray | None = None
    mode_leaks: np.ndarray | None = None
    mode_limits: np.ndarray | None = None
    filter: np.ndarray | None = None
    numerator: list = field(default_factory=list)
    denominator: list = field(default_factory=list)
    proportional: float = 0.0
    lead: list = field(default_factory=list)
    notches: list = field(default_factory=list)  # of (frequency, width, depth)
    vibrations: np.ndarray | None = None
    prediction: np.ndarray | None = None
    frame_rate: float = 1000.0
    delay: float = 2.0
    interaction: np.ndarray | None = None

    def save(self, folder):
        """Writes the arrays, and returns the section. The arrays become what the program reads."""
        lines = ["[control]"]
        for key in (each.name for each in fields(self)):
            value = getattr(self, key)
            if isinstance(value, np.ndarray):
                np.save(folder / f"{key}.npy", value.astype("f4"))
                setattr(self, key, value.astype("f4").astype(float))
                value = f"{key}.npy"
            elif isinstance(value, list):
                value = as_text(value) or None
            if value is not None:
                lines.append(f"{key} = {value}")
        return "\n".join(lines) + "\n"

    @property
    def basis(self):
        each = self.filter is not None and self.filter.ndim == 3
        in_use = self.law == "modal" or self.mode_gains is not None or each
        in_use |= self.mode_leaks is not None or self.vibrations is not None
        return self.modes if in_use else np.eye(len(self.matrix))

    @property
    def gains(self):
        return self.gain * given(self.mode_gains, np.ones(self.basis.shape[1]))

    def seen(self, q):
        whole, part = divmod(self.delay, 1)
        return q**whole * (1 - part + part * q)

    def plain_sections(self):
        """All but the notches and the gain, as (b, a), each (taps,) or (taps, modes)."""
        sections = []
        if self.filter is not None:
            rows = self.filter.transpose(1, 2, 0) if self.filter.ndim == 3 else self.filter
            sections += [np.split(row, 2) for row in (rows if rows.ndim > 1 else [rows])]
        if self.numerator or self.denominator:
            sections.append([np.array(self.numerator or [1]), np.array(self.denominator or [1])])
        if self.law != "pol" and not sections:
            pole = 1 - given(self.mode_leaks, given(self.actuator_leaks, self.leak))
            a = np.array([np.ones_like(pole), -pole])
            sections.append([np.array([a[0], 0 * a[0]]) + self.proportional * a, a])
        if self.lead:
            u, v = np.exp(-2 * np.pi * np.array(self.lead) / self.frame_rate)
            sections.append([(1 - v) / (1 - u) * np.array([1, -u]), np.array([1, -v])])
        return sections

    def rejection_with(self, sections, frequency, gains):
        q = np.exp(-2j * np.pi * frequency / self.frame_rate)
        loop = gains * self.seen(q)
        for b, a in sections:
            loop = loop * polyval(q, b) / polyval(q, a)
        if self.law == "pol":
            return 1 - loop / (1 - (1 - gains - given(self.mode_leaks, self.leak)) * q)
        return 1 / (1 + loop)

    def resonator(self, notch, others):
        """Solves for the N that lowers the rejection by the depth."""
        frequency, width, depth = notch[0], notch[1], 10 ** (notch[2] / 20)
        shared = self.law == "iir" and (self.filter is None or self.filter.ndim < 3)
        shared &= self.mode_leaks is None and self.vibrations is None
        without = self.rejection_with(others, frequency, self.gain if shared else self.gains)
        if self.law == "pol":
            wanted = (1 - without / depth) / (1 - without)
        else:
            wanted = (depth / without - 1) / (1 / without - 1)
        angle = 2 * np.pi * frequency / self.frame_rate
        radius = np.exp(-np.pi * width / self.frame_rate / (1 if self.law == "pol" else depth))
        radius, q = np.atleast_1d(radius * (width > 0)), np.exp(-1j * angle)
        a = np.array([radius**0, -2 * radius * np.cos(angle), radius**2, 0 * radius])
        terms, peak = np.array([q, q**2]) * (1 - q), (wanted - 1) * polyval(q, a) * (width > 0)
        h = np.linalg.solve([terms.real, terms.imag], [peak.real, peak.imag])
        return [a + np.array([[0, 0], [1, 0], [-1, 1], [0, -1]]) @ h, a]

    def sections(self):
        plain, resonators = self.plain_sections(), {}
        rows = given(self.vibrations, []) * self.frame_rate
        notches = self.notches + [(row[0], row[1:], 30) for row in rows if row[0]]
        for _ in range(20):
            for i, notch in enumerate(notches):
                others = [section for j, section in resonators.items() if j != i]
                resonators[i] = self.resonator(notch, plain + others)
        return plain + list(resonators.values())

    def rejection(self, frequencies):
        """(frequencies, modes), without limits."""
        sections, gains = self.sections(), self.gains * given(self.actuator_gains, 1)
        return np.array([self.rejection_with(sections, each, gains) for each in frequencies])


def given(value, default):
    return np.asarray(default if value is None else value, float)


class Filter:
    def __init__(self, sections):
        self.sections = sections
        self.pasts = [([0] * len(b), [0] * (len(a) - 1)) for b, a in sections]

    def __call__(self, signal):
        for (b, a), (inputs, outputs) in zip(self.sections, self.pasts, strict=True):
            inputs[:] = [signal, *inputs][: len(b)]
            signal = sum(tap * x for tap, x in zip(b, inputs, strict=True))
            signal = (signal - sum(tap * y for tap, y in zip(a[1:], outputs, strict=True))) / a[0]
            outputs[:] = [signal, *outputs][: len(a) - 1]
        return signal


class Controller:
    """Gives the correction for each frame's slopes. The mirror's range is `limit` either way.

    `iir` is the linear filter, so it holds only while nothing clips and no frame is missed.
    """

    def __init__(self, law, limit=np.inf):
        self.law, self.limit = law, limit
        self.basis, self.inverse = law.basis, np.linalg.pinv(law.basis)
        self.filter = Filter(law.sections())
        self.correction = np.zeros(len(law.matrix))
        self.state = self.open_loop = np.zeros(len(self.inverse))
        self.sent = [self.correction] * (int(law.delay) + 1)
        self.past = []

    def step(self, slopes, missed=0):
        filtered = self.law.vibrations is not None and self.law.law != "pol"
        demand = getattr(self, "iir" if filtered else self.law.law)(slopes, missed)
        self.correction = demand.clip(-self.limit, self.limit)
        self.sent.append(self.correction)
        return self.correction

    def modal_residual(self, slopes):
        return self.inverse @ (self.law.matrix @ slopes)

    def increment(self, slopes):
        return given(self.law.actuator_gains, 1) * (
            self.basis @ (self.law.gains * self.modal_residual(slopes))
        )

    def integrator(self, slopes, missed):
        if self.law.mode_leaks is not None:
            return self.modal(slopes, missed)
        law, limits = self.law, given(self.law.actuator_limits, np.inf)
        kept = (1 - given(law.actuator_leaks, law.leak)) * self.correction.clip(-limits, limits)
        return kept - self.increment(slopes)

    def modal(self, slopes, _):
        law, modes = self.law, self.inverse @ self.correction
        limits = given(law.mode_limits, np.inf)
        kept = self.basis @ ((1 - given(law.mode_leaks, law.leak)) * modes.clip(-limits, limits))
        kept += (1 - law.leak) * (self.correction - self.basis @ modes)
        limits = given(law.actuator_limits, np.inf)
        kept = (1 - given(law.actuator_leaks, 0)) * kept.clip(-limits, limits)
        return kept - self.increment(slopes)

    def iir(self, slopes, _):
        filtered = self.filter(self.law.gains * self.modal_residual(slopes))
        return -given(self.law.actuator_gains, 1) * (self.basis @ filtered)

    def predict(self, newest):
        """Frames from before the first are taken to be like it."""
        pairs = zip(self.law.prediction, AGES, strict=False) if self.past else ()
        terms = [self.inverse @ m @ self.basis @ self.past[-age:][0] for m, age in pairs]
        self.past.append(newest)
        return newest + sum(terms)

    def pol(self, slopes, missed):
        if missed:
            unaware = copy.deepcopy(self).pol(slopes, 0)
            for _ in range(missed):
                self.sent.append(self.sent[-1])
                self.filter(self.open_loop)
        law, (whole, part) = self.law, divmod(self.law.delay, 1)
        seen = (1 - part) * self.sent[-int(whole)] + part * self.sent[-int(whole) - 1]
        self.open_loop = self.modal_residual(slopes - law.interaction @ seen)
        if law.prediction is not None:
            self.open_loop = self.predict(self.open_loop)
        self.state = (1 - law.gains - given(law.mode_leaks, law.leak)) * self.state
        self.state -= law.gains * self.filter(self.open_loop)
        return unaware if missed else self.basis @ self.state
