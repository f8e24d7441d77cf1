"""Tells from their draws which chains are in the same mode, and which modes matter."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ppl.graph.evaluate import Array
from ppl.inference.mcmc.chains import Window
from ppl.native.kernels.advance import Modes
from ppl.native.kernels.record import scratch

MOST_MODES = 32
_APART = 1.5  # Standard deviations of a difference. Splitting one mode in two is harmless.


class Mode(NamedTuple):
    chains: list[int]
    log_mass: float  # Rough: it decides only what is negligible.
    centre: Array
    scale: Array


def find_modes(window: Window, reals: int, margin: float) -> list[Mode]:
    """The modes whose log mass is within `margin` of the largest, that one first."""
    centres, scales = window.states.mean(axis=1), window.states.std(axis=1)
    scales[:, reals:] = np.maximum(scales[:, reals:], 0.25)
    scales = np.fmax(scales, 1e-12 * abs(centres) + 1e-100)
    masses = window.log_densities.mean(axis=1) + np.log(scales).sum(axis=1)
    masses = np.nan_to_num(masses, nan=-1e300, posinf=-1e300, neginf=-1e300)
    groups: list[list[int]] = []
    for chain in np.argsort(-masses, kind="stable").tolist():
        if masses[chain] < masses.max() - margin:
            break
        leaders = [group[0] for group in groups]
        gaps = abs(centres[leaders] - centres[chain]) / np.hypot(scales[leaders], scales[chain])
        near = np.flatnonzero((gaps < _APART).all(axis=1))
        if len(near):
            groups[near[0]].append(chain)
        elif len(groups) < MOST_MODES:
            groups.append([chain])
    return [
        Mode(group, masses[group[0]], centres[group].mean(axis=0), scales[group].mean(axis=0))
        for group in groups
    ]


def spread_over(modes: list[Mode], count: int) -> list[int]:
    """At most `count` chains, taken from each mode in turn."""
    turns = [(turn, chain) for mode in modes for turn, chain in enumerate(mode.chains)]
    return [chain for _, chain in sorted(turns, key=lambda pair: pair[0])][:count]


def jumps_between(modes: list[Mode], reals: int) -> Modes:
    centres = np.array([mode.centre for mode in modes])
    centres[:, reals:] = centres[:, reals:].round()
    scales = [mode.scale for mode in modes]
    origin = scratch(centres.shape[1])
    return Modes(count=len(modes), reals=reals, centres=centres, scales=scales, origin=origin)
