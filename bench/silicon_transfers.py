"""The programs behind the published figures for moving words. Each checks that they arrive.

They know nothing of the topology. A first run measures the routes, and a second is timed by them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.testing import assert_array_equal

from timed_assembly import Machine, run_timed, target_fields

# Each tile holds its own number, and shows what it has received.
WORDS = """
.data
word:  .word TILE + 1
.interleaved
inbox: .zero 4 * {size}
.output inbox, i32[IPUS * TILES, {size}], inbox
"""


@dataclass(frozen=True)
class Route:
    """Cycles from a word's leaving until it passes the multiplexer, and until it is stored."""

    to_multiplexer: int
    to_memory: int


def tile_count(target: str) -> int:
    return int(target_fields(target)["tiles"])


def on_tiles(code: Mapping[int, str]) -> str:
    return "".join(f"\n.tiles {tile}\n{lines}" for tile, lines in code.items())


def delay(cycles: int) -> str:
    return f"delay {cycles - 1}" if cycles > 0 else ""


def measure_routes(target: str, sources: Mapping[int, Sequence[int]]) -> dict[int, list[Route]]:
    """For each receiver, the routes from its sources.

    Every tile sends the number of the cycle. A receiver takes one such word from each source, and
    then stays with the last until the exchange ends.
    """
    first, tail = 200, 150
    most = max(map(len, sources.values()))
    end = first + most + tail
    code = dict.fromkeys(range(tile_count(target)), f"sendoff {end - 2}")
    for tile, senders in sources.items():
        turns = [f"sendxpic 1, {sender}" for sender in senders]
        rest = end - (first - 1) - len(senders)
        code[tile] = "\n".join([f"sendoff {first - 3}", *turns, f"sendoff {rest}"])
    timed = "sync internal; delaypic 0, inbox; send 1, clock + 4"
    timed += on_tiles(code) + "\n.tiles all\nsync receive"
    data = WORDS.format(size=most + tail) + "clock: .word " + ", ".join(map(str, range(end)))
    inboxes = run_timed(Machine(target), timed, after=data)["inbox"]

    routes = {}
    for tile, senders in sources.items():
        heard = inboxes[tile][inboxes[tile] > 0]
        lead = end - first - len(heard)
        passing = [first + turn - int(heard[turn]) for turn in range(len(senders))]
        routes[tile] = [Route(cycles, cycles + lead) for cycles in passing]
    return routes


def one_word_code(target: str, source_of: Mapping[int, int]) -> dict[int, str]:
    """An exchange in which each receiver takes `word` from its source, as soon as it can."""
    measured = measure_routes(target, {tile: [source] for tile, source in source_of.items()})
    setting_up = dict.fromkeys(source_of, 2)
    leaves: dict[int, int] = {}
    for tile, source in source_of.items():
        listening = 1 - measured[tile][0].to_multiplexer
        leaves[source] = max(leaves.get(source, setting_up.get(source, 0)), listening)

    code = {}
    for tile in source_of.keys() | leaves.keys():
        lines, now = [], setting_up.get(tile, 0)
        if tile in source_of:
            lines.append(f"delayxpic 0, {source_of[tile]}; delaypic 0, inbox")
        if tile in leaves:
            lines += [delay(leaves[tile] - now), "send 1, word"]
            now = leaves[tile] + 1
        if tile in source_of:
            lines.append(delay(leaves[source_of[tile]] + measured[tile][0].to_memory + 1 - now))
        code[tile] = "\n".join([*lines, "sync receive"])
    return code


def one_word_cycles(target: str, source_of: Mapping[int, int]) -> list[int]:
    """When each receiver is done, barrier included."""
    timed = "sync internal" + on_tiles(one_word_code(target, source_of))
    result = run_timed(Machine(target), timed, after=WORDS.format(size=1))
    receivers = list(source_of)
    assert_array_equal(result["inbox"][receivers, 0] - 1, list(source_of.values()))
    return [int(cycles) for cycles in result["cycles"][receivers]]


def latency(target: str, sender: int, receiver: int) -> float:
    return measure_routes(target, {receiver: [sender]})[receiver][0].to_memory


def column_latency(target: str, row: int) -> float:
    """From that row to row 0. Tile numbers climb a column two to a row."""
    return latency(target, 2 * row + 1, 0)


def row_latency(target: str) -> float:
    return (column_latency(target, 10) - column_latency(target, 0)) / 10


def latency_across(target: str, from_column: int, to_column: int) -> float:
    in_column = tile_count(target) // target_fields(target)["exchange_columns"]
    return latency(target, from_column * in_column, to_column * in_column)


def random_ring(target: str) -> dict[int, int]:
    order = np.random.default_rng(0).permutation(tile_count(target))
    return dict(zip(order.tolist(), np.roll(order, 1).tolist(), strict=True))


def mean_transfer(target: str) -> float:
    """Pairs that share no tile cannot delay each other, so one run times many."""
    return float(np.mean(one_word_cycles(target, dict(list(random_ring(target).items())[::2]))))


def loaded_transfer(target: str) -> float:
    return max(one_word_cycles(target, random_ring(target)))


def broadcast(target: str, receivers: int) -> float:
    return max(one_word_cycles(target, dict.fromkeys(range(1, receivers + 1), 0)))


def swap(target: str) -> float:
    return max(one_word_cycles(target, {0: 1, 1: 0}))


def barrier(target: str) -> float:
    return float(run_timed(Machine(target), "sync internal")["cycles"].max())


def reduction(target: str) -> float:
    """Tile 0 gathers a word from each tile, its workers sum a share each, and one sums theirs."""
    tiles = tile_count(target)
    senders = range(1, tiles)
    routes = measure_routes(target, {0: senders})[0]
    first = max(2, *(route.to_multiplexer - turn for turn, route in enumerate(routes)))
    code = {
        tile: f"{delay(first + turn - route.to_multiplexer)}\nsend 1, value; sync receive"
        for turn, (tile, route) in enumerate(zip(senders, routes, strict=True))
    }
    lead = routes[0].to_memory - routes[0].to_multiplexer
    turns = [f"delayxpic 0, {tile}" for tile in senders]
    launch = "setzi $m0, sum_share; setzi $m1, value; runall $m0, $m1, 4 * QUADS; sync local"
    launch += "; setzi $m0, sum_all; run $m0, $m1, 0; sync local"
    code[0] = "\n".join(
        ["delaypic 0, value + 4", delay(first - 2), *turns, delay(lead + 1), "sync receive", launch]
    )
    rest = """
    QUADS = (TILES + 4 * WORKERS - 1) / (4 * WORKERS)
    sum_share:
        { mov $m0, $mvertex_base; setzi $a0, 8 }
        { ld128step $a0:3, $mzero, $m0+=, 1; uput $FP_CLR, $a0 }
    .align 8
        { rpt QUADS, 0; fnop }
        { ld128step $a0:3, $mzero, $m0+=, 1; f32v4acc $a0:3 }
        { get $m0, $WSR; f32v2gina $a0:1, $azeros, 0 }
        { setzi $m1, shares; f32v2gina $a2:3, $azeros, 0 }
        f32v2add $a0:1, $a0:1, $a2:3
        st64 $a0:1, $m1, $mzero, $m0
        exitz $mzero
    sum_all:
        { setzi $m0, shares; mov $a2, $azero }
        { ld64step $a0:1, $mzero, $m0+=, 1; mov $a3, $azero }
    .align 8
        { rpt WORKERS, 0; fnop }
        { ld64step $a0:1, $mzero, $m0+=, 1; f32v2add $a2:3, $a2:3, $a0:1 }
        f32add $a0, $a2, $a3
        st32 $a0, $mvertex_base, $mzero, 0
        exitz $mzero
    .interleaved
    value:  .zero 16 * (WORKERS * QUADS + 1)
    shares: .zero 8 * (WORKERS + 1)
    .input x, f32[TILES], value
    .output y, f32[TILES], value
    """
    x = np.arange(tiles, dtype=np.float32)
    timed = "sync internal" + on_tiles(code)
    result = run_timed(Machine(target), timed, "sync host", rest, {"x": x})
    assert_array_equal(result["y"][0], x.sum())
    return float(result["cycles"].max())


def exchange_bandwidth(target: str, senders: int) -> float:
    """Bytes a cycle, from how many words arrive in a further 256 cycles."""

    def words_received(cycles: int) -> tuple[int, int]:
        timed = "sync internal; delayxpic 0, (TILE + TILES / 2) % TILES; delaypic 0, inbox"
        timed += f"\n.tiles 0..{senders - 1}\nsend 1, ones; sendoff {cycles - 1}"
        if senders < tile_count(target):
            timed += f"\n.tiles {senders}..TILES - 1\n{delay(cycles)}"
        data = WORDS.format(size=cycles) + "ones: .word " + ", ".join(["1"] * cycles)
        result = run_timed(Machine(target), timed + "\n.tiles all\nsync receive", after=data)
        assert_array_equal(result["cycles"], result["cycles"][0])
        return int(result["inbox"].sum()), int(result["cycles"][0])

    (few, short), (many, long) = words_received(256), words_received(512)
    return 4 * (many - few) / (long - short)


def link_cycles(target: str, hops: int, senders: int) -> float:
    """The first `senders` tiles of a ring each send a word to their like, `hops` chips away."""
    machine = Machine(target, ipus=2 * hops)
    tiles = machine.ipus * tile_count(target)
    links = f".tiles 0..{senders - 1}\n"
    links += f".link word, 1, (TILE + {hops} * TILES) % {tiles}, inbox\n.tiles all"
    result = run_timed(machine, "sync external", after=WORDS.format(size=1) + links)
    arrived = np.roll(result["inbox"][:, 0], -hops * tile_count(target))
    assert_array_equal(arrived[:senders] - 1, np.arange(senders))
    return float(result["cycles"].max())


def link(target: str, hops: int) -> float:
    return link_cycles(target, hops, 1)


def link_hop(target: str) -> float:
    return link(target, 2) - link(target, 1)


def loaded_link(target: str, hops: int) -> float:
    return link_cycles(target, hops, 2 * hops * tile_count(target))


def broadcast_to_chips(target: str, chips: int) -> float:
    """Over the links to the first tile of each chip, and from there to the others."""
    tiles = tile_count(target)
    on_chip = one_word_code(target, dict.fromkeys(range(1, tiles), 0))
    timed = "sync external; sync internal"
    for tile, code in on_chip.items():
        timed += f"\n.tiles {', '.join(str(tile + chip * tiles) for chip in range(chips))}\n{code}"
    links = "".join(f".link word, 1, {chip * tiles}, word\n" for chip in range(1, chips))
    after = WORDS.format(size=1) + f".tiles 0\n{links}.tiles all"
    result = run_timed(Machine(target, ipus=chips), timed, after=after)
    assert_array_equal(result["inbox"].reshape(chips, tiles)[:, 1:], 1)
    return float(result["cycles"].max())


def host_latency(target: str) -> float:
    after = WORDS.format(size=1) + ".input x, i32[1], inbox"
    result = run_timed(Machine(target, 1), "sync host", "", after, {"x": np.array([7], np.int32)})
    assert_array_equal(result["inbox"], [[7]])
    return float(result["cycles"][0])
