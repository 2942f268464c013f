"""Writes traces like those of a serving engine that replays a graph of a small Llama."""

import json
import sqlite3

from traces import Trace

CONFIG = {
    "model_type": "llama",
    "vocab_size": 32000,
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_hidden_layers": 3,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
}
NORM = "_ZN4vllm15rms_norm_kernelIDF16bEEvPT_"
GEMM = "nvjet_tst_64x8"
# Names and microseconds. Every matmul has the same name, so only the order tells them apart.
ATTENTION = [(NORM, 2), (GEMM, 30), ("void flash::flash_fwd_kernel<8>(P)", 50), (GEMM, 20)]
FEED_FORWARD = [(NORM, 2), (GEMM, 110), ("act_and_mul_kernel", 3), (GEMM, 60)]
HEAD = [(NORM, 2), (GEMM, 130)]
STEP = 3 * (ATTENTION + FEED_FORWARD) + HEAD
STEP_MICROSECONDS = 3 * 277 + 132


def write_model(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(CONFIG | changes))
    return path


class ServingTrace(Trace):
    now = 0

    def step(self, annotation, kernels=STEP, slowdown=1):
        """A kernel without a name is a pause. The device runs long after the host has launched."""
        number = len(self.events) + 1000
        if annotation:
            self.add("user_annotation", annotation, self.now, 10)
        self.add("cuda_runtime", "cudaGraphLaunch", self.now + 1, 2, correlation=number)
        self.now += 20
        for name, length in kernels:
            if name:
                self.add(
                    "kernel", name, self.now, slowdown * length, 7, correlation=number, device=0
                )
            self.now += slowdown * length
        return self

    def save(self, path, **header):
        path.write_text(self.text(**header))
        return path

    def add_to_database(self, path, process):
        """As Nsight Systems exports it. Every process sees its GPU as device 0."""
        with sqlite3.connect(path) as database:
            database.executescript(
                """
                PRAGMA page_size = 512;
                CREATE TABLE IF NOT EXISTS StringIds (id INTEGER PRIMARY KEY, value);
                CREATE TABLE IF NOT EXISTS TARGET_INFO_GPU (id, name);
                CREATE TABLE IF NOT EXISTS NVTX_EVENTS (start, end, globalTid, text, textId);
                CREATE TABLE IF NOT EXISTS CUPTI_ACTIVITY_KIND_RUNTIME
                    (start, globalTid, correlationId, nameId);
                CREATE TABLE IF NOT EXISTS CUPTI_ACTIVITY_KIND_KERNEL
                    (start, end, deviceId, correlationId, globalPid, demangledName);
                """
            )

            def insert(table, *values):
                marks = ", ".join("?" * len(values))
                return database.execute(f"INSERT INTO {table} VALUES ({marks})", values).lastrowid

            insert("TARGET_INFO_GPU", 0, self.properties[0]["name"])
            pid = process << 24
            for event in self.events:
                name = insert("StringIds", None, event["name"])
                start = round((event["ts"] - 1.7e12) * 1000)
                end = start + round(event["dur"] * 1000)
                number = event["args"].get("correlation")
                if event["cat"] == "kernel":
                    insert("CUPTI_ACTIVITY_KIND_KERNEL", start, end, 0, number, pid, name)
                elif event["cat"] == "cuda_runtime":
                    insert("CUPTI_ACTIVITY_KIND_RUNTIME", start, pid + 5, number, name)
                else:
                    insert("NVTX_EVENTS", start, end, pid + 5, None, name)
        database.close()
        return path
