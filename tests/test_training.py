"""Training, from a spreadsheet to a checkpoint."""

import subprocess
import sys
import time
from itertools import combinations

import numpy as np
import pytest
import torch
from conftest import RATE, python, read_csv, settings_of, write, write_csv

from uppsqa_edge.layouts import read_ratings
from uppsqa_train.batches import Batch
from uppsqa_train.checkpoint import load_checkpoint, read_tensors
from uppsqa_train.cli import main
from uppsqa_train.losses import rated_loss
from uppsqa_train.recipe import Recipe
from uppsqa_train.splitting import split_off


@pytest.fixture
def paper(listening_test, small_paper):
    changes = [*small_paper, "epochs=4", "patience=0", "crop=true", "head_rate=3e-3", "muon=true", "average=0.5"]
    return [listening_test, "--recipe", "paper", *settings_of(*changes)]


def absolute(listening_test):
    return [[clip.path, clip.system, clip.content, clip.mos] for clip in read_ratings(listening_test).clips]


def test_the_losses_are_the_papers():
    frames = [torch.full((3,), 3.5), torch.full((2,), 2.5)]
    batch = Batch([], [], torch.tensor([2.0, 3.0]), torch.tensor([[0, 1]]), torch.tensor([-1.0]))
    preference = (2 / (1 + np.exp(-1)) - 1 + 1) ** 2
    assert rated_loss(frames, batch, Recipe("LM", mos_loss=False)) == pytest.approx(preference)
    assert rated_loss(frames, batch, Recipe("LA")) == pytest.approx(preference + (1.5**2 + 0.5**2) / 2, rel=0.02)


def test_a_killed_run_resumes_to_the_same_weights(run, paper, tmp_path):
    longer = [*paper, "--set", "epochs=8"]
    assert python("-m", "uppsqa_train.cli", *longer, "-o", tmp_path / "whole").returncode == 0
    with subprocess.Popen(
        list(map(str, [sys.executable, "-m", "uppsqa_train.cli", *longer, "-o", tmp_path / "cut"]))
    ) as child:
        history = tmp_path / "cut/history.csv"
        while child.poll() is None and not (history.exists() and len(read_csv(history)) > 2):
            time.sleep(0.01)
        child.kill()
    assert len(read_csv(history)) < 9
    assert "resuming after epoch" in python("-m", "uppsqa_train.cli", *longer, "-o", tmp_path / "cut").stderr
    for name in ("model", "resume"):
        whole, cut = (read_tensors(tmp_path / folder / f"{name}.safetensors")[0] for folder in ("whole", "cut"))
        torch.testing.assert_close(cut, whole, atol=0, rtol=0)
    assert max(float(row["accuracy"]) for row in read_csv(history)) > 0.9
    assert str(tmp_path.parent).encode() not in (tmp_path / "cut/model.safetensors").read_bytes()

    status, _, err = run(*paper, "-o", tmp_path / "cut", main=main)
    assert (status, "another recipe" in err) == (2, True)


def test_two_processes(paper, tmp_path):
    launch = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    done = python(*launch, "--local-addr=127.0.0.1", "-m", "uppsqa_train.cli", *paper, "-o", tmp_path, timeout=240)
    assert (done.returncode, done.stdout.count("kept epoch")) == (0, 1), done.stderr
    steps = [
        value for name, value in read_tensors(tmp_path / "resume.safetensors")[0].items() if name.endswith("/step")
    ]
    assert max(steps) == 4 * 3  # an epoch's five batches, shared between two


def test_mixed_precision(paper, tmp_path):
    done = python("-m", "uppsqa_train.cli", *paper, "--precision", "bf16", "-o", tmp_path)
    assert done.returncode == 0, done.stderr
    losses = [float(row["loss"]) for row in read_csv(tmp_path / "history.csv")[1:]]
    assert losses[-1] < losses[0]


def test_fine_tuning_learns_a_users_taste_offline(run, listening_test, tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.AutoModel.from_pretrained", None)
    rows = [[*row[:3], 6 - row[3]] for row in absolute(listening_test)]  # these listeners like noise
    table = write_csv(tmp_path / "mine.csv", [["path", "system", "content", "mos"], *rows])
    changes = settings_of("epochs=10", "evaluate_every=5", "head_rate=3e-3", "batch=8")
    status, outcome, _ = run(table, *changes, "-o", tmp_path / "run", "--json", main=main)
    assert status == 0
    assert outcome["before"]["value"] < 0.2 < 0.7 < outcome["after"]["value"]
    assert run(table, *changes, "-o", tmp_path / "run", "--json", main=main)[1] == outcome


def test_votes_train_a_model_with_no_mos_scale(run, paper, listening_test, tmp_path):
    pairs = [(a, b) for a, b in combinations(absolute(listening_test), 2) if a[2] == b[2]]
    rows = [[a[0], b[0], "tie" if index % 9 == 0 else "b"] for index, (a, b) in enumerate(pairs)]
    votes = write_csv(tmp_path / "votes.csv", [["a", "b", "winner"], *rows])
    status, out, _ = run(votes, *paper[1:], "--set", "epochs=2", "-o", tmp_path / "run", main=main)
    assert (status, "no MOS scale" in out, load_checkpoint(tmp_path / "run").scale.mos) == (0, True, False)
    assert run("evaluate", votes, "--json")[1]["pair_accuracy"]["pairs"] == 64
    rest, held = split_off(read_ratings(votes), 0)
    assert len(rest.votes) + len(held.votes) == 72
    assert not {clip.path for clip in rest.clips} & {clip.path for clip in held.clips}


def test_bad_data_is_reported_before_training(run, paper, listening_test, tmp_path):
    rows = [["path", "system", "content", "mos"], *absolute(listening_test)]
    rows[4][0] = write(tmp_path / "silent.wav", np.zeros(RATE))
    status, _, err = run(write_csv(tmp_path / "bad.csv", rows), *paper[1:], "-o", tmp_path, main=main)
    assert (status, "line 5" in err, "silent" in err, "epoch" in err) == (2, True, True, False)
    assert "in both" in run(*paper, "--dev", listening_test, "-o", tmp_path, main=main)[2]
    assert "too little" in run(write_csv(tmp_path / "few.csv", rows[:3]), main=main)[2]


def test_the_grid_runs_and_resumes(run, listening_test, small_paper, tmp_path):
    data = [listening_test, "--test", listening_test, "--out-of-domain", listening_test]
    command = ["grid", *data, *settings_of(*small_paper, "epochs=1"), "--seeds", 1, "--work", tmp_path]
    assert run(*command, main=main)[0] == 0
    rows = read_csv(tmp_path / "grid.csv")
    assert list(rows[0]) == ["model", "labels", "train_pairs", "test_pairs", "domain", "seed", "accuracy"]
    assert [sum(row["model"] == name for row in rows) for name in ("UPPSQA", "SSLSQA", "UTP*")] == [16, 8, 16]
    assert all(float(r["low"]) <= float(r["accuracy"]) <= float(r["high"]) for r in read_csv(tmp_path / "summary.csv"))
    assert "epoch" not in run(*command, main=main)[2]
    assert read_csv(tmp_path / "grid.csv") == rows
