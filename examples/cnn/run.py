"""Trains or runs an image classifier on simulated IPUs, with made-up images."""

import argparse
import os
import re
import warnings
from typing import Any

import torch

import models
import poptorch
from models.factory import UnmatchedNameWarning


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not 1, 2, 3, ...")
    return int(text)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("task", choices=["infer", "train"])
    add("--model", choices=models.MODELS, default="resnet18", help="the network")
    add("--classes", type=count, default=1000, help="its outputs")
    add("--precision", choices=["16.16", "32.32"], default="16.16", help="of images and weights")
    add("--norm-type", choices=["batch", "group", "none"], default="batch", help="of its norms")
    add("--norm-num-groups", type=count, default=8, help="for group norms")
    add("--input-image-padding", action="store_true", help="give the images a fourth channel")
    add("--image-size", type=count, default=224, help="their height and width")
    add("--batch-size", type=count, default=1, help="the images in a micro-batch")
    add("--micro-batches", type=count, default=1, help="for each step and replica")
    add("--steps", type=count, default=1, help="runs of the device; in training, updates")
    add("--learning-rate", type=float, default=0.01, help="of SGD")
    add("--replicas", type=count, default=1, help="copies of the model")
    names: dict[str, Any] = {"nargs": "+", "default": [], "metavar": "LAYER"}
    add("--pipeline-splits", **names, help="each begins the next IPU, as in layer3/0/conv1")
    add("--sharded", action="store_true", help="the IPUs take turns, and are not pipelined")
    add("--recompute-checkpoints", **names, help="training recomputes what lies between these")
    add("--tiles", type=count, help="of each IPU, if not all")
    add("--profile", metavar="DIR", help="keep the last step's profile and trace there")
    add("--seed", type=int, default=0, help="for the weights and the images")
    parser.set_defaults(
        norm_eps=1e-5, batchnorm_momentum=0.1, normalization_location="ipu", num_io_tiles=0
    )
    return parser


def make_options(args: argparse.Namespace) -> poptorch.Options:
    options = poptorch.Options().replicationFactor(args.replicas).autoRoundNumIPUs(True)
    options.outputMode(poptorch.OutputMode.All)
    if args.profile:
        options.enableProfiling(args.profile)
    if args.task == "train":
        options.Training.gradientAccumulation(args.micro_batches)
    else:
        options.deviceIterations(args.micro_batches)
    if args.sharded:
        options.setExecutionStrategy(poptorch.ShardedExecution())
    return options


def run(args: argparse.Namespace) -> None:
    torch.manual_seed(args.seed)
    trains = args.task == "train"
    model = models.get_model(
        args, {"out": args.classes}, pretrained=False, with_loss=trains, inference_mode=not trains
    )
    size = args.batch_size * args.micro_batches * args.replicas
    images = torch.randint(256, (size, 3, args.image_size, args.image_size), dtype=torch.uint8)
    labels = torch.randint(args.classes, (size,))
    options = make_options(args)
    if trains:
        optimizer = poptorch.optim.SGD(model.parameters(), lr=args.learning_rate)
        executor = poptorch.trainingModel(model, options, optimizer)
        for step in range(1, args.steps + 1):
            print(f"step {step}: loss {executor(images, labels)[1].mean():.4f}", flush=True)
    else:
        executor = poptorch.inferenceModel(model, options)
        for _ in range(args.steps):
            executor(images)
    report(executor.lastRun().profile, size)


def report(profile: dict[str, Any], images: int) -> None:
    target, cycles, memory = profile["target"], profile["cycles"], profile["memory"]
    rate = images * target["clock_hz"]
    on_chip = cycles["total"] - cycles["host"]
    print(f"machine   {target['ipus']} x {target['name']} of {target['tiles']} tiles")
    print(f"cycles    {cycles['total']:,} a step, {cycles['host']:,} of them on the host link")
    print(f"images/s  {rate / cycles['total']:,.0f}, or {rate / on_chip:,.0f} without that link")
    print(
        f"memory    {max(memory['peak_tile_bytes']):,} of {target['tile_bytes']:,} bytes on the "
        f"fullest tile, {sum(memory['peak_tile_bytes']) / 1e6:,.0f} MB in all"
    )


def main() -> None:
    parser = make_parser()
    args = parser.parse_args()
    if args.tiles:
        os.environ["POPTORCH_IPU_MODEL_TILES"] = str(args.tiles)
    warnings.simplefilter("error", UnmatchedNameWarning)
    try:
        run(args)
    except (poptorch.Error, UnmatchedNameWarning, ValueError, re.error) as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    main()
