"""Writes small traces in the format of PyTorch's profiler."""

import json

BF16 = "c10::BFloat16"


class Trace:
    """Times are microseconds."""

    def __init__(self, device="NVIDIA H100 80GB HBM3"):
        self.events = []
        self.properties = [{"id": 0, "name": device}] if device else []

    def add(self, category, name, start, length, thread=1, **arguments):
        place = {"pid": 1, "tid": thread, "ts": 1.7e12 + start, "dur": length}
        self.events.append({"ph": "X", "cat": category, "name": name, **place, "args": arguments})

    def operator(self, name, start, length, *inputs, thread=1):
        """An input is (type, dims), (type, dims, strides), or the text of a scalar."""
        tensors = [one if isinstance(one, tuple) else ("Scalar", []) for one in inputs]
        arguments = {
            "External id": len(self.events) + 1,
            "Input type": [one[0] for one in tensors],
            "Input Dims": [one[1] for one in tensors],
            "Input Strides": [one[2] if len(one) > 2 else [] for one in tensors],
            "Concrete Inputs": [one if isinstance(one, str) else "" for one in inputs],
        }
        self.add("cpu_op", name, start, length, thread, **arguments)

    def kernel(self, name, launched, start, length, category="kernel", device=0, **launch):
        """`launched` is None for work whose launch was not recorded."""
        number = len(self.events) + 1000
        if launched is not None:
            self.add("cuda_runtime", "cudaLaunchKernel", launched, 1, correlation=number, **launch)
        self.add(category, name, start, length, 7, correlation=number, device=device)

    def text(self, indent=1, **header):
        frame = {"schemaVersion": 1, "deviceProperties": self.properties, **header}
        return json.dumps({**frame, "traceEvents": self.events}, indent=indent)
