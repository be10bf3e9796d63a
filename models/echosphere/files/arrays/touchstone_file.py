"""Touchstone files of a network analyser, read by scikit-rf. Each holds one frequency sweep."""

import re
from io import StringIO
from pathlib import Path

import numpy as np

from echosphere.errors import InputError
from echosphere.files.arrays.table import side_by_side
from echosphere.files.arrays.variables import unpack
from echosphere.files.tables.blocks import Request, Table

SUFFIX = re.compile(r"\.(s\d+p|ts)")
# What an option line may say, in any order. The first of each is the default.
_OPTIONS = ("ghz", "mhz", "khz", "hz"), ("s", "y", "z", "g", "h"), ("ma", "db", "ri")


def touchstone_table(path: Path, request: Request) -> Table:
    """By default the transmission S21 of two ports, or the reflection S11 of one."""
    try:
        from skrf.io.touchstone import Touchstone
    except ImportError:
        raise InputError('Touchstone files need `pip install "echosphere[touchstone]"`') from None
    options = request.options
    # Only comments can hold anything but ASCII.
    text = StringIO(_plain(path.read_text(options.encoding, errors="replace").lower()))
    text.name = path.name
    frequencies, scattering = Touchstone(text).get_sparameter_arrays()
    ports, variables = scattering.shape[1], [*unpack("frequency (Hz)", frequencies)]
    for into, out_of in np.ndindex(ports, ports):
        variables += unpack(f"S{into + 1}{out_of + 1}", scattering[:, into, out_of])
    variable = options.variable or {1: "S11", 2: "S21"}.get(ports)
    request = request.with_options(variable=variable, values=options.values or "frequency")
    return side_by_side(variables, request)


def _plain(text: str) -> str:
    """The same sweep without the valid forms that scikit-rf refuses or misreads."""
    text = re.sub(r"!.*|\[begin information\][\s\S]*?\[end information\]", "", text)
    before, _, after = text.partition("#")
    line, _, after = after.partition("\n")
    ohms = [word for word in line.split() if word[0] in "0123456789.+("]
    said = set(line.split()) - {"r", *ohms}
    if strange := said.difference(*_OPTIONS):
        raise InputError(f"its option line has {min(strange)!r}, which Touchstone does not")
    chosen = [next((word for word in each if word in said), each[0]) for each in _OPTIONS]
    # Version 1 holds Y, Z, G and H as they are for one ohm, but scikit-rf scales them all like Z.
    ohms = ohms or ["50"] if "[version] 2" in " ".join(before.split()) else ["1"]
    if re.search(r"\[matrix format\]\s*(lower|upper)", after):
        # A triangle has no order. In the other, scikit-rf mirrors the half that it never filled.
        after = "[two-port data order] 12_21\n" + after.replace("21_12", "12_21")
    return f"{before}\n# {' '.join(chosen)} r {' '.join(ohms)}\n{after}"
