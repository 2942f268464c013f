"""Receipts in gem's format, and compilers' logs."""


def receipt(
    heads=32, kv_heads=4, dim=512, value_dim=512, partitions=32, tile=4, groups=8, kv="f32"
):
    """With the defaults, it meets the fixed contract."""
    threads, state = 32 * groups, 4 * heads * partitions

    def pipeline(dynamic):
        return {
            "thread_execution_width": 32,
            "max_total_threads_per_threadgroup": 1024,
            "threads_per_threadgroup": threads,
            "static_threadgroup_memory_bytes": 0,
            "dynamic_threadgroup_memory_bytes": dynamic,
        }

    return {
        "schema_version": 1,
        "engine": "gem-native-c-metal",
        "workload": "fused-split-kv-resource-receipt",
        "device": {
            "name": "Apple M4 Max",
            "apple_gpu_family9": True,
            "max_threadgroup_memory_bytes": 32768,
        },
        "geometry": {
            "query_heads": heads,
            "kv_heads": kv_heads,
            "head_dimension": dim,
            "value_dimension": value_dim,
            "heads_per_kv": heads // kv_heads,
            "partitions": partitions,
            "tile_tokens": tile,
            "threads_per_threadgroup": threads,
            "simdgroups_per_threadgroup": groups,
            "kv_type": kv,
            "window": 0,
        },
        "scratch": {
            "maximum_bytes": state,
            "denominator_bytes": state,
            "numerator_bytes": state * value_dim,
            "total_bytes": state * (2 + value_dim),
        },
        "first_pass_pipeline_resources": pipeline(
            tile * (dim + value_dim) * (4 if kv == "f32" else 2)
        ),
        "reducer_pipeline_resources": pipeline(0),
        "metal_source_sha256": "0f" * 32,
        "native_binary_sha256": "9e" * 32,
    }


def ptxas(name, registers, shared=0, spills=0, architecture="sm_90"):
    return (
        f"ptxas info    : Compiling entry function '{name}' for '{architecture}'\n"
        f"ptxas info    : Function properties for {name}\n"
        f"    {spills} bytes stack frame, {spills} bytes spill stores, "
        f"{2 * spills} bytes spill loads\n"
        f"ptxas info    : Used {registers} registers, used 1 barriers, {shared} bytes smem\n"
    )
