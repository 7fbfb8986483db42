"""The machine, the options and the kind of step that a graph is compiled for."""

from dataclasses import dataclass, field, fields

import numpy as np

from random_graphs.graph import Arithmetic

F16, F32, F64 = np.float16, np.float32, np.float64
FAVOURITES = ["products"] * 3 + ["views", "reductions", "indexing", "layers", "control"]


@dataclass(frozen=True)
class Settings:
    """The defaults are the plainest, and shrinking tries each of them."""

    # What the generator makes.
    opset: int
    floats: tuple
    elements: int  # in a new tensor, at most
    coarse_share: float
    favourite: str | None  # a file of ops/, whose ops then meet each other more often
    trains: bool
    arithmetic: Arithmetic
    # How it runs. None of these changes the reference.
    target: object = "mk2"
    tiles: int = 1
    engine: str = "fast"
    options: dict = field(default_factory=dict)
    shards: int = 1
    is_placed: bool = False  # by the nodes' attributes, and not by the compiler
    pipelining: bool = False
    replicas: int = 1
    batches: int = 1
    runs: int = 1
    variable_weights: bool = False
    recomputation: str = "marked"

    def plainer(self):
        """Each setting that is not at its default, with that default."""
        plainest = Settings(*(getattr(self, each.name) for each in fields(self)[:7]))
        return {key: x for key, x in vars(plainest).items() if getattr(self, key) != x}

    def __str__(self):
        changed = {key: getattr(self, key) for key in ("opset", "trains", *self.plainer())}
        changed |= {key: x for key, x in vars(self.arithmetic).items() if x}
        return ", ".join(f"{key}={x}" for key, x in changed.items())


def odd_target(dice):
    return {"base": dice.one_of("mk1", "mk2")} | dice.some(
        tile_bytes=[49152, 65536, 100000, 131072, 2064384],
        workers=[1, 2, 3, 4, 5],
        amp_units=[8, 16],
        max_repeat=[4095],
        supervisor_latency=[1, 20],
        exchange_bytes_per_cycle=[1, 2, 8, 16, 256],
        sync_cycles=[0, 7, 1000],
        exchange_latency=[10, 300],
        row_cycles=[0, 9],
        multiplexer_lead=[0, 200],
    )


def draw_settings(dice):
    trains = dice.chance(0.4)
    floats = dice.one_of(*[(F32,)] * 5, *[(F16,)] * 2, (F32, F16), (F32, F32, F16, F64))
    options = {}
    if dice.chance(0.4):
        options = dice.some(
            availableMemoryProportion=[0, 0.01, 0.1, 1],
            enableConvDithering=[True],
            use128BitConvUnitLoad=[True],
        )
    arithmetic = Arithmetic(
        fp16=not trains and dice.chance(0.2),
        stochastic=dice.chance(0.04),
        half_partials=dice.chance(0.15),
    )
    is_whole_chip = dice.chance(0.01)
    shards = dice.one_of(2, 2, 3, 4) if dice.chance(0.15) and not is_whole_chip else 1
    pipelining = shards > 1 and dice.chance(0.4)
    target = (
        odd_target(dice) if dice.chance(0.3) else dice.one_of("mk1", "mk2", "mk2", "bow", "c600")
    )
    tiles = dice.one_of(1, 2, 3, 4, 4, 5, 6, 7, 8, 11, 13, 16, 24, 37, 64 if shards == 1 else 9)
    elements = dice.one_of(60, 300, 300, 1000, 1000, 3000, 12000 if dice.chance(0.3) else 500)
    if isinstance(target, dict) and "tile_bytes" in target:
        elements = min(elements, tiles * target["tile_bytes"] // 400)
    elements = min(elements, 1500 * tiles)
    if dice.chance(0.04) and not is_whole_chip:
        # Large enough for plans that work in waves, in chunks or over many tiles.
        tiles = dice.one_of(5, 8, 13, 16, 37, 150 if shards == 1 else 24)
        target = odd_target(dice) | {"tile_bytes": dice.one_of(131072, 262144)}
        elements = min(2500 * tiles, 30000)
    return Settings(
        opset=dice.one_of(9, 13, 18, 18, 21, 21, 24, 24),
        floats=floats,
        elements=elements,
        coarse_share=dice.one_of(0, 0.5, 1, 1),
        favourite=dice.choice(FAVOURITES) if dice.chance(0.5) else None,
        trains=trains,
        arithmetic=arithmetic,
        target=target,
        tiles=dice.one_of(1216, 1472) if is_whole_chip else tiles,
        engine="reference" if dice.chance(0.15) else "fast",
        options=options,
        shards=shards,
        is_placed=shards > 1 and dice.chance(0.6),
        pipelining=pipelining,
        replicas=2 if dice.chance(0.04) and not is_whole_chip else 1,
        batches=dice.one_of(2, 3, 4) if pipelining or dice.chance(0.12) else 1,
        runs=2 if dice.chance(0.12) else 1,
        variable_weights=dice.chance(0.15),
        recomputation=dice.one_of("norms", "balanced", "stages", "all")
        if trains and dice.chance(0.3)
        else "marked",
    )
