"""The keyword arguments, which are the commands' options with underscores for dashes."""

import os
from collections.abc import Iterable, Mapping
from typing import Literal, TypedDict

from ._report import Report

Path = str | os.PathLike[str]
Count = int | str  # such as 4096 or "4k"
Counts = Count | Iterable[Count]
Names = str | Iterable[str]
Amount = str | float  # such as "360GB/s" or "12GiB"; a number counts bytes, FLOPs and seconds
Phase = Literal["decode", "prefill"]


class DeviceOptions(TypedDict, total=False):
    device: str | None
    threads: int | None


class DetailOptions(TypedDict, total=False):
    explain: bool
    wide: bool


class FigureOptions(TypedDict, total=False):
    bandwidth: Amount | None
    memory: Amount | None
    flops: Amount | None


class KernelOptions(DeviceOptions, DetailOptions, total=False):
    machine: Path | Report | None
    isa: str | None
    kernel: str | None
    tune: Names | Mapping[str, Counts] | None


class RemoteOptions(TypedDict, total=False):
    remote: Names | None
    via: str | None
    remote_program: str | None
    remote_timeout: float | None


class PlacementOptions(DeviceOptions, DetailOptions, FigureOptions, total=False):
    weights: str | None
    devices: int | None
    gpu_layers: int | str | None
    n_cpu_moe: int | None
    override_tensor: Names | None
    tensor_split: str | Iterable[float] | None
    host: Path | None
    host_bandwidth: Amount | None
    host_memory: Amount | None
    link_bandwidth: Amount | None
    tp: int | None
    dp: int | None
    ep: int | None
    routing_skew: float | None
    network_bandwidth: Amount | None


class FloorOptions(PlacementOptions, total=False):
    machine: Path | Report | Iterable[Path] | None
    phase: Phase | None
    context: Counts | None
    batch: Counts | None
    quant: Names | None
    kv: Names | None
    dtype: str | None
    tokens_per_second: float | None
    n: Count | None
    prefill_tokens: Count | None
    draft: Path | None
    draft_tokens: int | None
    acceptance: float | None
    fit: bool
    pp: int | None
    layouts: int | None


class AnalyzeOptions(PlacementOptions, total=False):
    machine: Path | Report | None
    model: Path | None
    context: Count | None
    batch: Count | None
    quant: str | None
    kv: str | None
    no_proof: bool


class RoofsOptions(DeviceOptions, RemoteOptions, total=False):
    machine: Path | Report | None
    refresh: bool
    list: bool


class PlanOptions(KernelOptions, total=False):
    hot: bool


class BenchOptions(PlanOptions, RemoteOptions, total=False):
    repeats: int | None
    plugin: Path | None
    plugin_timeout: float | None
    stage_profile: Path | None
    force: bool


class ProfileOptions(KernelOptions, RemoteOptions, total=False):
    phase: Phase | None
    context: Count | None
    batch: Count | None
    layers: int | None
    weights: str | None
    kv: str | None
    repeats: int | None


class CompareOptions(TypedDict, total=False):
    run: bool
    threshold: float | str | None
    max_time: float | None
    timeout: float | None


class GateOptions(TypedDict, total=False):
    evidence: Path | None


class TimeOptions(DeviceOptions, DetailOptions, FigureOptions, total=False):
    machine: Path | Report | None
