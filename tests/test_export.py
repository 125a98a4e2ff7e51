"""Export, and the bundled files."""

import subprocess
import sys
import zipfile

import numpy as np
import onnx
import pytest
import torch
from conftest import RATE, ROOT, SHARED, A, B, needs_shared, python, settings_of

from uppsqa_edge import PreferenceScorer
from uppsqa_edge.layouts import read_ratings
from uppsqa_edge.runtime import BUNDLED
from uppsqa_export import exporter, sensitivity
from uppsqa_export.cli import main
from uppsqa_export.trace import trace
from uppsqa_export.verify import measure_drift, shipped_clips
from uppsqa_train import cli as training
from uppsqa_train.checkpoint import load_checkpoint


@pytest.fixture(scope="module")
def bundled():
    checkpoint = load_checkpoint()
    return checkpoint, trace(checkpoint.model)


@pytest.fixture(scope="module")
def paper(listening_test, small_paper, tmp_path_factory):
    out, changes = tmp_path_factory.mktemp("paper"), settings_of(*small_paper, "epochs=3")
    assert training.main([str(listening_test), "--recipe", "paper", *changes, "-o", str(out)]) == 0
    checkpoint = load_checkpoint(out)
    return checkpoint, trace(checkpoint.model)


@pytest.fixture
def traced_already(bundled, monkeypatch):
    monkeypatch.setattr(exporter, "trace", lambda model: bundled[1])


@pytest.mark.parametrize("recipe", ["bundled", "paper"])
def test_the_float_graph_matches_pytorch_at_any_length(request, speech, recipe):
    checkpoint, graph = request.getfixturevalue(recipe)
    runner = PreferenceScorer(exporter.model_file(checkpoint, graph, "float32"))._runner
    for seconds in (0.25, 0.5, 3.7, 20):
        samples = np.resize(speech[RATE:], int(seconds * RATE))
        with torch.no_grad():
            expected = checkpoint.model([torch.from_numpy(samples)])[0].numpy()
        assert runner.frames(samples) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("precision", ["int8", "float16"])
@pytest.mark.parametrize("recipe", ["bundled", "paper"])
def test_lower_precisions_pass_the_check(request, recipe, precision):
    checkpoint, graph = request.getfixturevalue(recipe)
    file, clips = exporter.model_file(checkpoint, graph, precision), shipped_clips()
    assert measure_drift(PreferenceScorer(file), clips, np.array([checkpoint.score(c) for c in clips])).passed
    model = onnx.load_from_string(file)
    assert (model.ir_version, b"DynamicQuantizeMatMul" in file) == (8, precision == "int8")
    assert str(ROOT).encode() not in file
    assert b"site-packages" not in file


def test_int8_weights_can_not_saturate_without_vnni():
    graph = onnx.load(BUNDLED["cpu"]).graph
    used = {node.input[1] for node in graph.node if node.op_type == "DynamicQuantizeMatMul"}
    largest = max(abs(onnx.numpy_helper.to_array(t).astype(int)).max() for t in graph.initializer if t.name in used)
    assert 2 * 255 * largest < 2**15


def test_the_bundled_files_come_from_the_bundled_checkpoint(run, bundled, traced_already, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, out, _ = run("--quantize", main=main)
    assert (status, "MB" in out, "drift" in out, "flip" in out) == (0, True, True, True)
    fresh, shipped, exact = (PreferenceScorer(file) for file in ("model.onnx", BUNDLED["cpu"], BUNDLED["cuda"]))
    assert fresh.info.reference == pytest.approx(shipped.info.reference, abs=0.03)
    assert fresh.info.scale == shipped.info.scale == exact.info.scale == bundled[0].scale
    assert all(exact.score(c) == pytest.approx(bundled[0].score(c), abs=1e-3) for c in shipped_clips())
    assert max(fresh.size, shipped.size) <= 5_000_000


def test_a_bad_model_is_never_written(run, traced_already, tmp_path, monkeypatch):
    out = tmp_path / "model.onnx"
    out.write_bytes(b"the model in use")
    monkeypatch.setattr(sensitivity, "WEIGHT_STEPS", 1)
    monkeypatch.setattr("uppsqa_export.quantize.MAX_ERROR", 99)
    status, _, err = run("--quantize", "-o", out, "--clips", A, B, main=main)
    assert (status, "nothing was written: on 2 clips" in err) == (2, True)
    assert "absent.wav" in run("-o", out, "--clips", "absent.wav", main=main)[2]
    assert (list(tmp_path.iterdir()), out.read_bytes()) == ([out], b"the model in use")


def test_the_wheel_runs_outside_the_checkout(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    (wheel,) = tmp_path.glob("*.whl")
    assert wheel.stat().st_size <= 25_000_000
    zipfile.ZipFile(wheel).extractall(tmp_path)
    assert (tmp_path / "uppsqa_train/data/edge.safetensors").exists()
    done = python("-c", "import uppsqa_edge.report as r, uppsqa_edge.__main__", "compare", A, B, cwd=tmp_path)
    assert done.stdout.startswith(f"{A} sounds better")
    assert python("-c", "import uppsqa_edge; print(uppsqa_edge.__file__)", cwd=tmp_path).stdout.startswith(
        str(tmp_path)
    )


@needs_shared
def test_the_bundled_model_on_bvcc_dev(run, scorer):
    result = run("evaluate", SHARED / "bvcc/dev.csv", "--json")[1]
    assert result["pair_accuracy"]["value"] > 0.85
    assert result["calibration_error"] < 0.03
    clips = [clip.path for clip in read_ratings(SHARED / "bvcc/dev.csv").clips[::3]]
    exact = np.array([clip.score for clip in PreferenceScorer(BUNDLED["cuda"]).score_many(clips)])
    drift = measure_drift(scorer, clips, exact)
    assert drift.mean <= 0.02
    assert drift.flipped <= 0.01 * drift.pairs
