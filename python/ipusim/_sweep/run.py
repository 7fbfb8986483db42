"""`ipusim.sweep`."""

import os
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from ipusim import _core
from ipusim._errors import Error
from ipusim._inputs import as_arrays, split_inputs
from ipusim._model import ModelLike, model_inputs
from ipusim._onnx_files import load_proto
from ipusim._options import Options, as_text
from ipusim._step import Step
from ipusim._sweep.executors import on_dask, on_local_processes
from ipusim._sweep.grid import Baseline, Grid, Space
from ipusim._sweep.point import FAILED, Job, Outcome, failure
from ipusim._sweep.store import Store
from ipusim._sweep.table import COLUMNS, Row, SweepResult, mark_pareto_front, objectives
from ipusim._target import TargetLike

CSV_NAME = "sweep.csv"
PLOT_NAMES = ("sweep.svg", "sweep.png")


def sweep(
    model: ModelLike,
    grid: Grid,
    executor: Any = None,
    *,
    output_dir: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    inputs: Mapping[str, ArrayLike] | None = None,
    seed: int = 0,
    max_cycles: int | None = None,
    x: str | None = None,
    y: str | None = None,
    on_row: Callable[[Row], None] | None = None,
    target: TargetLike = "mk2",
    tiles: int | None = None,
    ipus: int | None = None,
    precision: str | None = None,
    dims: Mapping[str, int] | None = None,
    options: Options | None = None,
    step: Step | None = None,
    stochastic_rounding: bool = False,
) -> SweepResult:
    """Compiles and runs the model at every combination of the grid's values.

    Args:
        grid: lists of values, by the name of a target field, a compile option, a symbolic
            dimension or "batch_size".
        executor: a Dask scheduler's address, or a `distributed.Client`. By default, points run
            on this computer, `jobs` at a time.
        output_dir: gets the CSV, the plot, and the finished points from which a sweep resumes.
        inputs: those that are left out are made up from `seed`.
        x, y: the columns of the plot and its Pareto front. "min:" or "max:" may lead each.
        on_row: called as each point is known, before "pareto" is.

    The other arguments are those of `compile` and `Device.run`. The grid overrides them.
    """
    _check_arguments(executor, jobs, seed, max_cycles)
    for what, value, kind, wanted in (
        ("output_dir", output_dir, str | os.PathLike, "a path"),
        ("dims", dims, Mapping, "a dict from names to integers"),
        ("step", step, Step, "an ipusim.Step"),
    ):
        if value is not None and not isinstance(value, kind):
            raise Error(f"{what} must be {wanted}, not {value!r}")
    declared = model_inputs(model)
    data, constants = split_inputs(declared, as_arrays({} if inputs is None else inputs))
    baseline = Baseline(
        target,
        tiles,
        ipus,
        precision,
        dims or {},
        as_text(options, "options"),
        step or Step(),
        stochastic_rounding,
    )
    space = Space(grid, baseline, declared, data)
    if taken := [name for name in space.axes if name in COLUMNS]:
        raise Error(f"{taken[0]!r} is a column of the results; call that axis 'dim.{taken[0]}'")
    result = SweepResult(space.axes, space.points(), *objectives(space.axes, x, y))

    folder = None if output_dir is None else Path(output_dir)
    for path in [folder / name for name in (CSV_NAME, *PLOT_NAMES)] if folder else []:
        _core.check_writable_file(os.fsencode(path))
    job = Job(load_proto(model).SerializeToString(), data, constants, seed, max_cycles)
    store = Store(folder and folder / "points", job)

    def fill(row: Row, outcome: Outcome) -> None:
        row |= {**dict.fromkeys(COLUMNS), **outcome, "pareto": False}
        if on_row is not None:
            on_row(row)

    work: dict[str, dict[str, Any]] = {}
    waiting: dict[str, list[Row]] = {}
    for row in result.rows:
        try:
            settings = space.settings(row)
        except Error as error:
            fill(row, failure(FAILED, error))
            continue
        key = store.key(settings)
        if kept := store.load(key):
            fill(row, kept)
        else:
            work[key] = settings
            waiting.setdefault(key, []).append(row)
    if work:
        is_local = executor is None
        outcomes = on_local_processes(job, work, jobs) if is_local else on_dask(job, work, executor)
        with closing(outcomes):
            for key, outcome in outcomes:
                store.save(key, outcome)
                for row in waiting[key]:
                    fill(row, outcome)

    mark_pareto_front(result.rows, result.x, result.y)
    if folder is not None:
        result.write_csv(folder / CSV_NAME)
        for name in PLOT_NAMES:
            result.write_plot(folder / name)
    return result


def _check_arguments(executor: Any, jobs: int | None, seed: int, max_cycles: int | None) -> None:
    is_address = isinstance(executor, str) and executor != ""
    if not (executor is None or is_address or hasattr(executor, "scheduler_info")):
        raise Error(f"executor must be a Dask scheduler's address or a client, not {executor!r}")
    if executor is not None and jobs is not None:
        raise Error("jobs is for local sweeps: on Dask, each thread of a worker runs a point")
    for what, value, least in (("jobs", jobs, 1), ("max_cycles", max_cycles, 1), ("seed", seed, 0)):
        if value is None and what != "seed":
            continue
        if not isinstance(value, int) or not least <= value < 2**63:
            raise Error(f"{what} must be a whole number from {least} up, not {value!r}")
