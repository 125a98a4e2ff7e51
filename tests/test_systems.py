"""Comparing and ranking folders."""

import shutil

import numpy as np
import pytest
from conftest import RATE, write
from hypothesis import given
from hypothesis import strategies as st

from uppsqa_edge import ClipScore, DataError, compare_systems, rank_systems
from uppsqa_edge.comparison import judge
from uppsqa_edge.intervals import difference_intervals
from uppsqa_edge.systems import System


def made_up(folder, scores):
    clips = {str(i): ClipScore(i, None, s, 2.0, None if s else "silent") for i, s in enumerate(scores)}
    return System(folder, clips, 1.0)


def judged(old, new, paired=True, margin=0.1):
    return judge(made_up("old", old), made_up("new", new), paired, margin, 0, True)


def test_a_worse_candidate_loses_and_fails_the_gate(run, system):
    clean, hissy = system("clean"), system("hissy", 10, ".FLAC")
    status, result, err = run("compare", clean, hissy, "--json", "--fail-if-worse")
    assert (status, result["winner"], result["win_rate"]) == (1, "baseline", 0)
    assert "the candidate is worse" in err
    assert result["difference"]["low"] < result["difference"]["value"] < result["difference"]["high"] < 0
    drops = [change["difference"] for change in result["regressions"]]
    assert drops == sorted(drops) != []
    assert run("compare", clean, hissy, "--json")[:2] == (0, result)
    status, out, _ = run("compare", hissy, clean, "--fail-if-worse")
    assert (status, out.startswith("The candidate is better"), "margin" in out) == (0, True, True)


def test_the_same_clips_tie_and_pass(system, scorer):
    result = compare_systems(system("old"), system("new"), scorer)
    assert (result.winner, result.gate, result.win_rate, result.mean_preference) == ("tie", "pass", 0.5, 0)


def test_too_few_clips_fail_closed(run, system):
    status, out, err = run("compare", system("old", 0, count=9), system("new", count=9), "--fail-if-worse")
    assert (status, out.startswith("No verdict"), "too few clips" in err) == (1, True, True)


@pytest.mark.parametrize("harm", ["silent", "corrupt", "missing"])
def test_one_failed_clip_counts_and_fails_the_gate(system, scorer, harm):
    old, new = system("old", 5), system("new")
    whole = compare_systems(old, new, scorer)
    (new / "take3.wav").unlink()
    if harm == "silent":
        write(new / "take3.wav", np.zeros(RATE))
    elif harm == "corrupt":
        (new / "take3.wav").write_text("oops")
    result = compare_systems(old, new, scorer)
    assert (whole.gate, result.gate, result.clips) == ("pass", "failed_clips", 12)
    assert result.difference.value < whole.difference.value
    assert [problem.name for problem in result.failures] == [result.regressions[0].name] == ["take3"]


def test_a_broken_baseline_does_not_hide_a_regression():
    result = judged([None] * 6 + [4.0] * 14, [3.0 + index / 100 for index in range(20)])
    assert result.gate == "worse"
    assert judged([None] * 12, [3.0] * 12).gate == "too_few_clips"


def test_a_difference_inside_the_margin_ties_however_many_clips():
    old = np.random.default_rng(0).uniform(2, 4, 3000)
    new = old - np.random.default_rng(1).normal(0.05, 0.1, 3000)
    assert (judged(old, new).winner, judged(old, new).gate) == ("tie", "pass")
    assert (judged(old, new, margin=0).winner, judged(old, new, margin=0).gate) == ("baseline", "worse")


def test_stray_files_are_ignored_and_odd_lengths_flagged(system, scorer, takes):
    old, new = system("old", prefix="deep/café"), system("new", prefix="deep/cafe\u0301")
    for name in (".DS_Store", "deep/._take0.wav", "take0.txt"):
        (new / name).write_text("stray")
    write(new / "deep/cafe\u03012.wav", takes[2][:RATE])
    write(new / "extra.wav", takes[0])
    result = compare_systems(old, new, scorer)
    assert (result.clips, result.failures) == (12, [])
    assert [(p.name, p.message[:10]) for p in result.warnings] == [
        ("deep/café2", "much short"),
        ("extra", "no partner"),
    ]


def test_folders_that_can_not_be_paired(system, scorer, tmp_path):
    old, new = system("old"), system("new", 5, prefix="other", count=11)
    with pytest.raises(DataError, match="--unpaired"):
        compare_systems(old, new, scorer)
    assert compare_systems(old, new, scorer, paired=False).winner == "baseline"
    shutil.copy(old / "take1.wav", old / "take1.FLAC")
    with pytest.raises(DataError, match="both claim"):
        compare_systems(old, new, scorer)
    (tmp_path / "empty").mkdir()
    with pytest.raises(DataError, match="no audio"):
        compare_systems(new, tmp_path / "empty", scorer)


def test_rank(run, system, scorer):
    folders = [system("bad", 5), system("clean"), system("fair", 20), system("twin")]
    (folders[2] / "take0.wav").unlink()
    totals = []
    result = rank_systems(folders, scorer, progress=lambda stream, total: totals.append(total) or stream)
    assert [standing.system for standing in result.systems] == [str(folders[index]) for index in (1, 3, 2, 0)]
    assert [match.winner for match in result.matches[:3]] == ["tie", "a", "a"]
    assert (totals, [standing.failed for standing in result.systems]) == ([47], [0, 0, 1, 0])
    assert "take0" in run("rank", *folders)[1]


@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize(("clips", "trials"), [(10, 500), (1000, 60)])
def test_intervals_cover_about_95_percent(paired, clips, trials):
    rng = np.random.default_rng(0)
    drawn = ([1 + 4 * rng.beta(5, 2, clips), 1 + 4 * rng.beta(3, 3, clips)] for _ in range(trials))
    intervals = [difference_intervals(systems, [(0, 1)], paired)[0] for systems in drawn]
    covered = np.mean([each.low <= 4 * (5 / 7 - 1 / 2) <= each.high for each in intervals])
    assert covered == pytest.approx(0.95, abs=3 * (0.95 * 0.05 / trials) ** 0.5)


@pytest.mark.parametrize("paired", [True, False])
def test_many_equal_systems_rarely_show_any_difference(paired):
    rng, pairs = np.random.default_rng(0), [(i, j) for i in range(6) for j in range(i)]
    trials = (difference_intervals(list(rng.normal(size=(6, 20))), pairs, paired) for _ in range(200))
    assert np.mean([any(each.low > 0 or each.high < 0 for each in trial) for trial in trials]) < 0.09


scores = st.floats(1.01, 4.99)


@given(st.lists(st.tuples(scores, scores), min_size=1, max_size=9), st.booleans())
def test_too_few_clips_never_give_a_verdict(pairs, paired):
    result = judged(*zip(*pairs, strict=True), paired)
    assert (result.winner, result.gate) == ("tie", "too_few_clips")


@given(st.lists(st.tuples(scores, scores), min_size=10, max_size=30), st.booleans())
def test_breaking_a_clip_never_helps(pairs, paired):
    old, new = zip(*pairs, strict=True)
    whole, broken = judged(old, new, paired), judged(old, [None, *new[1:]], paired)
    assert broken.difference.value < whole.difference.value
    assert broken.win_rate <= whole.win_rate
    assert broken.gate == "failed_clips"
