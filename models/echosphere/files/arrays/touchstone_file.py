"""Touchstone files of a network analyser, read by scikit-rf. Each holds one frequency sweep."""

import re
from dataclasses import replace
from io import StringIO
from pathlib import Path

import numpy as np

from echosphere.errors import InputError
from echosphere.files.arrays.table import sweep_table
from echosphere.files.arrays.variables import unpack
from echosphere.files.tables.blocks import Request, Table

SUFFIX = re.compile(r"\.(s\d+p|ts)")


def touchstone_table(path: Path, request: Request) -> Table:
    """By default the transmission S21 of two ports, or the reflection S11 of one."""
    try:
        from skrf.io.touchstone import Touchstone
    except ImportError:
        raise InputError('Touchstone files need `pip install "echosphere[touchstone]"`') from None
    options = request.options
    # Only comments can hold anything but ASCII.
    text = StringIO(path.read_text(options.encoding, errors="replace"))
    text.name = path.name
    frequencies, scattering = Touchstone(text).get_sparameter_arrays()
    ports = scattering.shape[1]
    variables = [*unpack("frequency (Hz)", frequencies)]
    for into, out_of in np.ndindex(ports, ports):
        variables += unpack(f"S{into + 1}{out_of + 1}", scattering[:, into, out_of])
    variable = options.variable or {1: "S11", 2: "S21"}.get(ports)
    options = replace(options, variable=variable, values=options.values or "frequency")
    return sweep_table(variables, replace(request, options=options))
