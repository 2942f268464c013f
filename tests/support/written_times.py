"""Benchmarks whose times are written, not measured."""

import json


def google_benchmark(times, host="one", label=""):
    """`times` has each row's repeats, in microseconds."""
    runs = [
        {"name": name, "real_time": time, "cpu_time": time, "time_unit": "us", "label": label}
        for name, repeats in times.items()
        for time in repeats
    ]
    return json.dumps({"context": {"host_name": host}, "benchmarks": runs})


def around(time, count=10):
    return [time * (1 + 0.002 * (i * 7 % 5 - 2)) for i in range(count)]
