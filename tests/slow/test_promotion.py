"""Real promotions, which need a quiet machine and 3 GB of memory."""

import os

import pytest

from program import BUILD, document

GEMMA = "attention tokens=65536 q_heads=32 kv_heads=4 head_dim=512 kv=f32"


def speed_checks(folder, policy, code, **options):
    (folder / "policy.toml").write_text(policy)
    evidence = document("gate", "policy.toml", code=code, cwd=folder, **options)
    assert [gate["outcome"] for gate in evidence["gates"][:2]] == ["pass", "pass"]
    checks = {check["name"]: check for check in evidence["gates"][2]["checks"]}
    print("", *(check["finding"] for check in checks.values()), sep="\n", end="")
    return checks


@pytest.mark.parametrize(
    ("old", "new", "code"), [("staged", "split_kv", 0), ("split_kv", "staged", 1)]
)
def test_split_kv_replaces_staged_and_not_the_reverse(tmp_path, old, new, code):
    policy = f'shapes = ["{GEMMA}"]\nbaseline.kernel = "{old}"\ncandidate.kernel = "{new}"'
    assert speed_checks(tmp_path, policy, code)["speedup"]["outcome"] == ["pass", "fail"][code]


def test_a_result_that_is_remembered_by_its_inputs_is_below_the_floor(tmp_path):
    policy = f"""shapes = ["attention tokens=2048 q_heads=8 kv_heads=2 head_dim=32 kv=f32"]
baseline.kernel = "split_kv"
candidate.plugin = "{BUILD}/tests/libfaulty_plugin.so"
"""
    checks = speed_checks(tmp_path, policy, 1, env=os.environ | {"FAULT": "remembers_by_content"})
    assert checks["floor"]["finding"].startswith("suspect")
