"""Random mappings, views and steps, against the same on NumPy arrays."""

import numpy as np
import pytest

from harness.command import assert_same_bits
from harness.poplar import each_word, run, typed_add
from ipusim import poplar


class Twin:
    """A graph, and a flat array with all its variables' elements.

    A view is a tensor, and the indices of its elements in that array.
    """

    def __init__(self, rng, dtype):
        self.rng, self.dtype = rng, dtype
        self.tiles = int(rng.integers(1, 9))
        self.graph = poplar.Graph(tiles=self.tiles)
        self.memory = np.zeros(0, dtype)
        self.variables, self.inputs, self.expected = [], {}, {}
        tensors = {"x": poplar.Input(dtype), "y": poplar.Input(dtype), "out": poplar.Output(dtype)}
        self.add = self.graph.add_codelet_source(
            "add", each_word(typed_add("$a0", "$a1"), "x", "y"), tensors
        )
        body = "ld32 $a1, $mvertex_base, $mzero, by\n" + typed_add("$a0", "$a1")
        self.bump = self.graph.add_codelet_source(
            "bump", each_word(body, "out"), {"out": poplar.InOut(dtype), "by": poplar.Scalar(dtype)}
        )
        for number in range(3):
            self.add_variable(f"v{number}")

    def values(self, shape):
        return self.rng.integers(1, 9, shape).astype(self.dtype)

    def tile(self):
        return self.rng.integers(self.tiles)

    def add_variable(self, name):
        value = self.values(self.rng.integers(1, 14, self.rng.integers(1, 4)))
        tensor = self.graph.add_initialized(value, name)
        view = tensor, self.memory.size + np.arange(value.size).reshape(value.shape)
        self.variables.append(view)
        self.memory = np.concatenate([self.memory, value.ravel()])
        self.graph.map_linearly(
            tensor.T if self.rng.random() < 0.3 else tensor, self.rng.integers(1, 9)
        )
        for _ in range(self.rng.integers(4)):
            self.graph.set_tile_mapping(self.derive(*view)[0], self.tile())

    def index(self, length):
        low, high = sorted(self.rng.integers(length, size=2))
        step = self.rng.choice([1, 1, 1, 2, 3, -1, -2])
        strided = np.s_[low : high + 1 : step] if step > 0 else np.s_[high::step]
        return [strided, strided, np.s_[:], low - length][self.rng.integers(4)]

    def derive(self, tensor, indices):
        for kind in self.rng.integers(4, size=self.rng.integers(4)):
            if kind == 0:
                order = self.rng.permutation(tensor.ndim)
                tensor, indices = tensor.transpose(order), indices.transpose(order)
            elif kind == 1:
                rows = self.rng.choice([n for n in range(1, 14) if tensor.size % n == 0])
                tensor, indices = tensor.reshape(rows, -1), indices.reshape(rows, -1)
            else:
                key = (*map(self.index, tensor.shape), ...)
                tensor, indices = tensor[key], indices[key]
            assert tensor.shape == indices.shape
        return tensor, indices

    def view(self):
        return self.derive(*self.variables[self.rng.integers(len(self.variables))])

    def source(self, size):
        """Of this size. It may repeat elements."""
        parts = []
        while sum(indices.size for _, indices in parts) < size:
            tensor, indices = self.view()
            if self.rng.random() < 0.3:
                shape = (self.rng.integers(2, 30), *tensor.shape)
                tensor, indices = tensor.broadcast_to(shape), np.broadcast_to(indices, shape)
            parts.append((tensor.flatten()[:size], indices.flatten()[:size]))
        tensors, indices = zip(*parts, strict=True)
        return poplar.concat(tensors)[:size], np.concatenate(indices)[:size]

    # Each of these returns a step, and a function that does the same to the array.

    def copy(self):
        to, written = self.view()
        source, read = self.source(to.size)
        return poplar.Copy(source, to), lambda: self.memory.put(written, self.memory[read])

    def compute_set(self):
        vertices = self.graph.add_compute_set("work")
        sums, taken, shared = [], set(), set()
        for _ in range(12):
            out, written = self.view()
            if self.rng.random() < 0.5:
                by = int(self.rng.integers(1, 5))
                codelet, given, terms = self.bump, {"by": by}, ([written.ravel()], by)
                read = set()
            else:
                (x, xs), (y, ys) = self.source(out.size), self.source(out.size)
                codelet, given, terms = self.add, {"x": x, "y": y}, ([xs, ys], 0)
                read = {*xs, *ys}
            connections = {"out": out, **given}
            if set(written.flat) & (taken | shared | read) or read & taken:
                with pytest.raises(Exception, match="one of them writes it"):
                    self.graph.add_vertex(vertices, codelet, self.tile(), connections)
                continue
            self.graph.add_vertex(vertices, codelet, self.tile(), connections)
            taken |= set(written.flat)
            shared |= read
            sums.append((written, *terms))

        def apply():
            for written, operands, by in sums:
                self.memory.put(written, sum(self.memory[each] for each in operands) + by)

        return poplar.Execute(vertices), apply

    def repeat(self):
        count = self.rng.integers(3)
        steps, functions = zip(self.copy(), self.compute_set(), self.copy(), strict=True)
        return poplar.Repeat(count, steps), lambda: [f() for f in functions * count]

    def host_input(self):
        name, (to, written) = f"in{len(self.inputs)}", self.view()
        self.inputs[name] = self.values(to.shape)
        return poplar.HostInput(name, to), lambda: self.memory.put(written, self.inputs[name])

    def host_output(self, view=None):
        name = f"out{len(self.expected)}"
        tensor, read = view or self.source(self.rng.integers(1, 200))
        self.expected[name] = None
        return poplar.HostOutput(name, tensor), lambda: self.expected.update(
            {name: self.memory[read]}
        )


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int32])
@pytest.mark.parametrize("seed", range(25))
def test_a_random_program(rng, dtype, seed):
    twin = Twin(rng, dtype)
    kinds = [twin.copy] * 3 + [twin.compute_set, twin.repeat, twin.host_input, twin.host_output]
    steps = [kinds[kind]() for kind in rng.integers(len(kinds), size=10)]
    steps += [twin.host_output(variable) for variable in twin.variables]
    for _, apply in steps:
        apply()
    outputs = run(twin.graph.compile([step for step, _ in steps]), **twin.inputs).outputs
    assert outputs.keys() == twin.expected.keys()
    for name, expected in twin.expected.items():
        assert_same_bits(outputs[name], expected)
