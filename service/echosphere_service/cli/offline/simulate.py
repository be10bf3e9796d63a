"""`echosphere simulate`"""

from pathlib import Path
from typing import Annotated

import typer

from echosphere.errors import InputError
from echosphere_service.cli.terminal import progress_bar, say

_OUT = Path("simulated.npz")


def simulate(
    out: Annotated[Path, typer.Option(help="A name that ends in .npz, .mat, .h5 or .csv.")] = _OUT,
    echoes: Annotated[int, typer.Option(min=1, help="How many, over all the classes.")] = 4_000,
    classes: Annotated[int, typer.Option(help="How many aircraft.")] = 4,
    cells: Annotated[int, typer.Option(help="Range cells in a profile.")] = 256,
    looks: Annotated[
        int, typer.Option(min=1, help="Echoes in each turning track. With 1 there are no tracks.")
    ] = 1,
    snr_db: Annotated[float, typer.Option(help="Signal-to-noise ratio.")] = 30.0,
    clutter_db: Annotated[
        float | None, typer.Option(help="Add sea clutter, at this signal-to-clutter ratio.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Other echoes of the same aircraft.")] = 0,
    fleet: Annotated[int, typer.Option(min=0, help="Other aircraft.")] = 0,
    channels: Annotated[int, typer.Option(help="1 for HH, or 2 for HH and VV.")] = 1,
    model_error: Annotated[
        float,
        typer.Option(
            help="Model the aircraft imperfectly. At 1, scatterers are off by 8 cm and by 25% in "
            "amplitude, and 10% are missing."
        ),
    ] = 0.0,
    error_seed: Annotated[int, typer.Option(min=0, help="Other errors of the same size.")] = 0,
) -> None:
    """Write labelled echoes of simulated aircraft."""
    from echosphere.files.batch import Batch
    from echosphere.files.writer import write_echoes
    from echosphere.profiles.simulator import Simulator

    if not all(ratio is None or ratio >= -100 for ratio in (snr_db, clutter_db)):
        raise InputError("--snr-db and --clutter-db must be -100 or more")
    radar = Simulator(
        classes, cells, fleet, channels=channels, model_error=model_error, error_seed=error_seed
    )
    with progress_bar("Simulating"):
        if looks == 1:
            made = radar.echoes(echoes, snr_db=snr_db, clutter_db=clutter_db, seed=seed)
        else:
            tracks, looks = -(-echoes // looks), min(looks, echoes)
            made = radar.tracks(tracks, looks, snr_db=snr_db, clutter_db=clutter_db, seed=seed)
        write_echoes(out, Batch(made.profiles, made.labels, made.aspects, made.tracks)[:echoes])
    size = f"{cells} cells" if channels == 1 else f"{channels} channels of {cells} cells"
    say(f"Wrote {echoes:,} echoes of {classes} aircraft, {size} each, to {out}")
