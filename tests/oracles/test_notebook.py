"""Runs the example notebook, with real PyTorch and transformers."""

import html

import nbclient
import nbformat

from program import BUILD, ROOT


def test_the_notebook_goes_from_a_model_to_its_roofline(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(BUILD / "python"))
    notebook = nbformat.read(ROOT / "examples/python/roofline.ipynb", as_version=4)
    count = "sum(row.flops for row in p.report.rows if row.op == 'matmul')"
    notebook.cells.append(nbformat.v4.new_code_cell(count))
    nbclient.NotebookClient(notebook, timeout=900).execute(cwd=tmp_path)

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    profile, _, sweep, flops = (o.data for o in outputs if o.output_type == "execute_result")
    assert "of optimal" in profile["text/plain"]
    assert "Roofline" in html.unescape(profile["text/html"])
    assert "<svg" in html.unescape(sweep["text/html"])
    weights = 30 * 576 * (2 * 576 + 2 * 192 + 3 * 1536) + 49152 * 576
    assert 1 <= int(flops["text/plain"]) / (2 * 128 * weights) < 1.001
