"""Runs seeds, reports each failure, and keeps count."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field

import torch

import random_graphs.ops  # noqa: F401
from random_graphs.case import generate
from random_graphs.judge import TOO_LARGE, Verdict, judge, model_of
from random_graphs.shrink import shrink
from random_graphs.witness import witness

COMMAND = "PYTHONPATH=python:tests .venv/bin/python -m random_graphs"
DOUBTFUL = "doubtful reference"


@dataclass
class Tally:
    verdicts: Counter = field(default_factory=Counter)
    closeness: Counter = field(default_factory=Counter)
    features: Counter = field(default_factory=Counter)
    ops: Counter = field(default_factory=Counter)
    witnessed: Counter = field(default_factory=Counter)
    models: Counter = field(default_factory=Counter)
    reports: list = field(default_factory=list)  # of the failures
    notes: list = field(default_factory=list)

    def __iadd__(self, other):
        for key, x in vars(other).items():
            vars(self)[key] += x
        return self

    def __str__(self):
        def listed(counts):
            return ", ".join(f"{count:,} {key}" for key, count in counts.most_common())

        return (
            f"{self.verdicts.total():,} graphs ({len(self.models):,} distinct): "
            f"{listed(self.verdicts)}\n"
            f"with: {listed(self.features)}\n"
            f"{self.ops.total():,} nodes of {len(self.ops)} ops; onnxruntime confirmed the "
            f"reference of {self.witnessed.total():,}, of {len(self.witnessed)} ops\n"
            f"tensors checked: {listed(self.closeness)}"
        )


def features(settings):
    has = {
        "gradients": settings.trains,
        "--precision fp16": settings.arithmetic.fp16,
        "several IPUs": settings.shards * settings.replicas > 1,
        "a pipeline": settings.pipelining,
        "a target file": isinstance(settings.target, dict),
        "a whole chip": settings.tiles > 1000,
        "the reference engine": settings.engine == "reference",
    }
    return [key for key, x in has.items() if x]


def report(seed, verdict):
    command = f"{COMMAND} {seed} --shrink"
    return f"seed {seed}: {verdict.kind}: {verdict.detail}\n  repeat and shrink it: {command}"


def try_seed(seed, shrinks=False):
    torch.set_num_threads(1)
    case, tally = generate(seed), Tally()
    nodes = list(case.graph.all_nodes())
    try:
        tally.witnessed.update(each.op for each in nodes if witness(each, case.settings.opset))
    except AssertionError as error:
        verdict = Verdict(DOUBTFUL, str(error))
    else:
        verdict = judge(case)
    tally.verdicts[verdict.kind] += 1
    tally.closeness += verdict.closeness
    tally.features.update(features(case.settings))
    tally.ops.update(each.op for each in nodes)
    tally.models[hashlib.sha256(model_of(case).SerializeToString()).digest()] += 1
    if shrinks and verdict.is_failure and verdict.kind != DOUBTFUL:
        case = shrink(case, lambda smaller: judge(smaller).kind == verdict.kind)
        tally.reports.append(
            f"seed {seed}: {verdict.kind}: {judge(case).detail or verdict.detail}\n{case}\n"
        )
    elif verdict.is_failure:
        tally.reports.append(report(seed, verdict))
    elif verdict.kind == TOO_LARGE:
        tally.notes.append(f"seed {seed}: {verdict.detail.splitlines()[0]}")
    return tally
