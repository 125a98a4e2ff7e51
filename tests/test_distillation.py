"""What the default model learns from: copies, ladders and teachers."""

import numpy as np
import pytest
import soundfile
from conftest import RATE, read_csv, settings_of, write, write_csv

from uppsqa_edge.errors import DataError
from uppsqa_edge.layouts import read_ratings
from uppsqa_edge.ratings import Clip, Ratings
from uppsqa_edge.runtime import CLIPS
from uppsqa_train import faults
from uppsqa_train.cli import main
from uppsqa_train.ladders import SINGLE, Rung, order_accuracy, read_ladders, scale_accuracy
from uppsqa_train.listeners import without_leniency
from uppsqa_train.splitting import split_off
from uppsqa_train.teachers import targets


def test_ladders_teachers_and_distillation(run, listening_test, small_paper, encoders, tmp_path):
    rng = np.random.default_rng(0)
    materials = {
        "speech": sorted(CLIPS.iterdir()),
        "noise": [write(tmp_path / f"n{i}.wav", rng.uniform(-0.5, 0.5, RATE)) for i in range(3)],
        "rooms": [write(tmp_path / f"r{i}.wav", rng.uniform(-1, 1, 4000) * 0.999 ** np.arange(4000)) for i in range(3)],
    }
    folders = []
    for name, paths in materials.items():
        write_csv(tmp_path / name / "files.csv", [["path", "group"], *([path, path.stem] for path in paths)])
        folders += [f"--{name}", tmp_path / name]
    gathered = [["path", "source"], *zip(materials["speech"], ["natural", "synthetic", "processed"], strict=False)]
    folders += ["--gathered", write_csv(tmp_path / "more/files.csv", gathered).parent, "--codec", encoders / "mimi"]
    out = tmp_path / "ladders"
    assert run("ladders", *folders, "--count", 12, "--plain", 6, "--held-out", 1, "-o", out, main=main)[0] == 0
    assert {ladder[0].fault for ladder in read_ladders(out, "dev")} == {*faults.TRAINED, *faults.HELD_OUT}
    assert [len(ladder) for ladder in read_ladders(out) if ladder[0].fault == SINGLE] == [1, 1, 1]

    large = ["--recipe", "large", *settings_of(*small_paper, "epochs=1")]
    assert run(listening_test, *large, "-o", tmp_path / "large", main=main)[0] == 0
    deaf = [[rung.path, 4] for ladder in read_ladders(out) for rung in ladder]
    write_csv(out / "distill_mos.csv", [["path", "score"], *deaf])
    write_csv(out / "pesq.csv", [["path", "score"], *deaf[1:], [deaf[0][0], "n/a"]])
    assert "pesq.csv has no score for 1" in run("label", out, "--teacher", tmp_path / "large", main=main)[2]
    write_csv(out / "pesq.csv", [["path", "score"], *deaf])
    assert run("label", out, "--teacher", tmp_path / "large", main=main)[0] == 0
    for ladder in read_ladders(out, "train"):
        targets = [rung.mos for rung in ladder]
        assert targets == sorted(targets, reverse=True)
        if ladder[0].source == "natural":
            assert targets[0] == 4
        if ladder[0].fault not in (SINGLE, "not_speech"):
            assert targets[0] > targets[-1] >= 1

    changes = settings_of(f"model.encoders.0.source={encoders / 'whisper'}", "epochs=2", "settling=1", "ladder_batch=2")
    lessons = ["--teacher", tmp_path / "large", "--ladders", out]
    status, printed, _ = run(listening_test, "--recipe", "edge", *changes, *lessons, "-o", tmp_path / "edge", main=main)
    assert (status, "kept epoch 3" in printed) == (0, True)
    last = read_csv(tmp_path / "edge/history.csv")[-1]
    assert all(0 < float(last[measure]) < 1 for measure in ("ladder_accuracy", "scale_accuracy"))


def test_copies_keep_their_ratings_and_are_never_written_over_a_table(run, listening_test, tmp_path):
    assert run("copies", listening_test, "-o", tmp_path, main=main)[0] == 0
    given, made = read_ratings(listening_test).clips, read_ratings(tmp_path / "train.csv").clips
    labels = [[(c.mos, c.system, c.content) for c in clips] for clips in (given, made)]
    assert sorted(labels[1]) == sorted(labels[0] * 5)
    original, slower, faster = (soundfile.info(c.path).duration for c in (made[0], *made[len(given) :][:2]))
    assert 0.86 * original < faster < slower < 1.12 * original
    status, _, err = run("copies", listening_test, "-o", tmp_path, main=main)
    assert (status, "exists" in err) == (2, True)


@pytest.mark.parametrize("content", ["", "the only text"])
def test_no_copy_is_held_out_from_its_original(run, listening_test, tmp_path, content):
    clips = read_ratings(listening_test).clips
    rows = [["path", "content", "mos"], *([clip.path, content, 1 + n / 16] for n, clip in enumerate(clips))]
    assert run("copies", write_csv(tmp_path / "given.csv", rows), "-o", tmp_path, main=main)[0] == 0
    rest, held = split_off(read_ratings(tmp_path / "train.csv"), 0)
    assert held.clips
    assert not set(held.mos) & set(rest.mos)


def ladder_of(fault, number=0, scores=(np.nan,) * 3):
    return [Rung(f"{number}-{n}", number, "dev", "natural", fault, n / 10, mos=mos) for n, mos in enumerate(scores)]


@pytest.mark.parametrize(("fault", "heeded"), [("echo", True), ("band_limit", False), ("packet_loss", False)])
def test_pesq_lowers_the_targets_only_of_faults_that_it_can_judge(fault, heeded):
    ladder = ladder_of(fault)
    deaf = {rung.path: 4.5 for rung in ladder}
    alone, both = (targets(ladder, deaf, pesq, {}) for pesq in (deaf, dict(zip(deaf, [4.5, 2, 0], strict=True))))
    assert alone[0].mos == both[0].mos == 4.5
    assert (both[2].mos < both[1].mos < alone[2].mos) if heeded else both == alone


def test_scale_accuracy_sees_a_fault_that_is_in_order_but_costs_too_much():
    ladders = [ladder_of("noise", 0, [4.5, 3, 2]), ladder_of("echo", 1, [4.4, 4, 3.5]), ladder_of("echo", 2, [2, 1.5])]
    scores = {rung.path: rung.mos for ladder in ladders for rung in ladder}
    assert scale_accuracy(ladders, scores | {"2-0": 5}) == 1
    scores |= {"1-1": 1.5, "1-2": 1}
    assert set(order_accuracy(ladders, scores).values()) == {1}
    assert scale_accuracy(ladders, scores) == pytest.approx(11 / 15)
    assert scale_accuracy([ladder_of("noise")], scores) is None


@pytest.mark.parametrize("seed", range(3))
def test_correcting_for_listeners_brings_ratings_nearer_the_truth(tmp_path, seed):
    rng = np.random.default_rng(seed)
    truth, leniency = np.repeat([2.5, 3, 3.5], 40) + rng.uniform(-0.2, 0.2, 120), rng.uniform(-1, 1, 10)
    panels = [rng.choice(10, 3, replace=False) for _ in truth]
    clips = [Clip(tmp_path / f"{n}.wav", truth[n] + leniency[p].mean(), str(n // 40)) for n, p in enumerate(panels)]
    votes = [[f"{n}.wav", who, truth[n] + leniency[who]] for n, panel in enumerate(panels) for who in panel]
    header, strangers = [["path", "listener", "rating"]], [["held-out.wav", 0, 5]] * 50
    fair, same = (
        without_leniency(Ratings(clips), write_csv(tmp_path / "votes.csv", header + rows)).mos
        for rows in (votes, votes + strangers)
    )
    assert (fair - truth).std() < 0.4 * (Ratings(clips).mos - truth).std()
    assert fair.tolist() == same.tolist()


@pytest.mark.parametrize(
    ("vote", "cause"), [(["b.wav", "x", 3], "no vote"), (["a.wav", "x", 70], "1 to 5"), (["a.wav", "", 3], "listener")]
)
def test_votes_that_cannot_be_used_are_refused(tmp_path, vote, cause):
    votes = write_csv(tmp_path / "votes.csv", [["path", "listener", "rating"], vote])
    with pytest.raises(DataError, match=cause):
        without_leniency(Ratings([Clip(tmp_path / "a.wav", 3)]), votes)
