"""Content-matched and unmatched pairs."""

from pathlib import Path

import pytest
from conftest import A, B, read_csv, write_csv
from hypothesis import given
from hypothesis import strategies as st

from uppsqa_edge import ModelError
from uppsqa_edge.layouts import read_ratings
from uppsqa_edge.ratings import Clip
from uppsqa_edge.runtime import CLIPS
from uppsqa_train.cli import main
from uppsqa_train.pairs import cluster, matched_pairs, unmatched_pairs, with_content


def test_near_transcripts_cluster():
    ids = cluster(["The cat sat.", "THE CAT SAT", "the cat sad", "something else", "", "", ""])
    assert ids == ["text0"] * 3 + [""] * 4 or ids == ["text1"] * 3 + [""] * 4


def test_real_asr_finds_the_same_text():
    clips = [Clip(path) for path in (A, CLIPS / "clean-1.flac", B)]
    try:
        found = with_content(clips, "openai/whisper-tiny", 0.3, 2, False)
    except ModelError as error:
        pytest.skip(f"the ASR model can't be downloaded: {error}")
    assert "recordings" in found[0].transcript
    assert found[0].content == found[2].content != found[1].content


@given(st.lists(st.tuples(*[st.sampled_from("abc")] * 3), max_size=30), st.integers(0, 9))
def test_pairs_are_seeded_and_stay_inside_a_split(rows, seed):
    clips = [Clip(Path(str(index)), 3.0, *row) for index, row in enumerate(rows)]
    unmatched = list(unmatched_pairs(clips, seed))
    assert unmatched == list(unmatched_pairs(clips, seed))
    assert all(a.split == b.split and a.system != b.system and a.content != b.content for a, b in unmatched)
    assert all(a.split == b.split and a.content == b.content for a, b in matched_pairs(clips))


@pytest.mark.parametrize("column", ["content", "transcript"])
def test_given_texts_skip_asr(run, listening_test, tmp_path, column):
    clips = read_ratings(listening_test).clips
    rows = [[clip.path, clip.system, chr(97 + int(clip.content[4:])) * 9, clip.mos] for clip in clips]
    table = write_csv(tmp_path / "in.csv", [["path", "system", column, "mos"], *rows])
    assert run("pairs", table, "--asr", "/absent", "-o", tmp_path / "out", main=main)[0] == 0
    assert [len(read_csv(tmp_path / f"out/{name}.csv")) for name in ("matched", "unmatched")] == [72, 6]
    assert [clip.path for clip in read_ratings(tmp_path / "out/clips.csv").clips] == [clip.path for clip in clips]
    assert len(read_ratings(tmp_path / "out/matched.csv").votes) == 72
