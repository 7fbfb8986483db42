"""Devices. Whatever its type, each is a simulated IPU."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import ipusim
from ipusim._target import IPU_VERSIONS
from popart.enums import DeviceConnectionType, DeviceSelectionCriterion, DeviceType, SyncPattern
from popart.errors import popart_exception, require

_DEFAULT_VERSION = "ipu2"
_DEFAULT_MODEL_TILES = 4
# IPUModel can skip compiling for the IPU. The simulator runs nothing else.
_KEYS = ("numIPUs", "tilesPerIPU", "ipuVersion", "compileIPUCode")


@dataclass(eq=False)
class DeviceInfo:
    """Describes a machine. Each session that uses it gets a simulation of its own."""

    type: DeviceType
    numIpus: int
    tilesPerIPU: int
    numWorkerContexts: int
    ipuVersion: str
    id: int = 0
    connectionType: DeviceConnectionType = DeviceConnectionType.Always
    isAttached: bool = True

    @property
    def target(self) -> str:
        """The name of ipusim's preset."""
        return IPU_VERSIONS[self.ipuVersion]

    def attach(self) -> bool:
        self.isAttached = True
        return True

    def tryAttachUntilTimeout(self) -> bool:
        return self.attach()

    def detach(self) -> None:
        self.isAttached = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.detach()


def _count(name: str, value: Any) -> int:
    if not str(value).isdecimal() or not 0 < int(value) < 2**31:
        raise popart_exception(f"{name} must be a positive integer, not {value!r}")
    return int(value)


def _device(type: DeviceType, ipus: Any, tiles: Any, version: str = _DEFAULT_VERSION) -> DeviceInfo:
    """`tiles` is None for a whole chip."""
    if version not in IPU_VERSIONS:
        raise popart_exception(
            f"ipuVersion must be one of {', '.join(IPU_VERSIONS)}, not {version!r}"
        )
    chip = ipusim.resolve_target(IPU_VERSIONS[version])
    tiles = chip["tiles"] if tiles is None else _count("tilesPerIPU", tiles)
    return DeviceInfo(type, _count("numIPUs", ipus), tiles, chip["workers"], version)


def _configured_device(type: DeviceType, options: Mapping[str, Any] | None) -> DeviceInfo:
    options = options or {}
    require("A device's table of options", options, Mapping)
    for key in options:
        if key not in _KEYS:
            raise popart_exception(f"Unknown device option '{key}'. Use: {', '.join(_KEYS)}")
    return _device(
        type,
        options.get("numIPUs", 1),
        options.get("tilesPerIPU", _DEFAULT_MODEL_TILES),
        options.get("ipuVersion", _DEFAULT_VERSION),
    )


class DeviceManager:
    """A simulated device is always free, so the ways to choose and wait for one are all alike."""

    def createCpuDevice(self) -> DeviceInfo:
        return _device(DeviceType.Cpu, 1, None)

    def createIpuModelDevice(self, opts: Mapping[str, Any] | None = None) -> DeviceInfo:
        return _configured_device(DeviceType.IpuModel, opts)

    def createSimDevice(self, opts: Mapping[str, Any] | None = None) -> DeviceInfo:
        return _configured_device(DeviceType.Sim, opts)

    def createOfflineIPUDevice(self, opts: Mapping[str, Any] | None = None) -> DeviceInfo:
        return _configured_device(DeviceType.OfflineIpu, opts)

    def acquireAvailableDevice(
        self,
        numIpus: int = 1,
        tilesPerIpu: int = 0,
        pattern: SyncPattern = SyncPattern.Full,
        connectionType: DeviceConnectionType = DeviceConnectionType.Always,
        selectionCriterion: DeviceSelectionCriterion = DeviceSelectionCriterion.First,
    ) -> DeviceInfo:
        device = _device(DeviceType.Ipu, numIpus, tilesPerIpu or None)
        device.connectionType = connectionType
        device.isAttached = connectionType == DeviceConnectionType.Always
        return device

    def acquireDeviceById(
        self,
        id: int,
        pattern: SyncPattern = SyncPattern.Full,
        connectionType: DeviceConnectionType = DeviceConnectionType.Always,
    ) -> DeviceInfo:
        device = self.acquireAvailableDevice(connectionType=connectionType)
        device.id = id
        return device

    tryAcquireAvailableDevice = acquireAvailableDevice
    tryAcquireDeviceById = acquireDeviceById

    def enumerateDevices(
        self,
        numIpus: int = 1,
        pattern: SyncPattern = SyncPattern.Full,
        deviceType: DeviceType = DeviceType.Ipu,
        connectionType: DeviceConnectionType = DeviceConnectionType.Always,
        tilesPerIPU: int = 0,
    ) -> list[DeviceInfo]:
        device = self.acquireAvailableDevice(numIpus, tilesPerIPU, connectionType=connectionType)
        device.type = deviceType
        device.detach()
        return [device]

    def setOnDemandAttachTimeout(self, seconds: int) -> None:
        """Attaching never waits."""
