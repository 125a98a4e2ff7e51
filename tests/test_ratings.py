"""Reading listening tests, and the metrics on them."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr

from uppsqa_edge import DataError
from uppsqa_edge.layouts import ReadOptions, read_ratings
from uppsqa_edge.metrics import agreements, calibration_error, pair_accuracy, srcc
from uppsqa_edge.ratings import Clip, Ratings
from uppsqa_train.calibrate import fit_scale

EXPECTED = [("s1-a.wav", 2.5), ("s2-b.wav", 4.0)]


@pytest.fixture
def corpus(tmp_path):
    def make(text, name="ratings.csv", audio="wav"):
        for file in (tmp_path / name, tmp_path / audio / "s1-a.wav", tmp_path / audio / "s2-b.wav"):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.touch()
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return make


def read(path, split=None, **options):
    return [(clip.path.name, clip.mos) for clip in read_ratings(path, split, ReadOptions(**options)).clips]


@pytest.mark.parametrize(
    "text",
    [
        "path,mos\nwav/s1-a.wav,2.5\nwav/s2-b.wav,4",
        "\ufeffPath;MOS\r\nwav\\s1-a.wav;2,5\r\n;\r\nwav\\s2-b.wav;4\r\n",
        'My test, round 2\n\n File Name , Rating ,\n"wav/s1-a.wav","2,5",\n\nwav/s2-b.wav, 4 ,\n',
        "sep=;\nmos;notes;path\n2.5;a, b;wav/s1-a.wav\n4;;wav/s2-b.wav\n",
        "path\tscore\rwav/s1-a.wav\t2\rwav/s2-b.wav\t4\rwav/./s1-a.wav\t3\r",
        "path,mushra\nwav/s1-a.wav,37.5\nwav/s2-b.wav,75",
        "wav_path,avg_score,system_id,sample_id\nwav/s1-a.wav,2.5,s1,a\nwav/s2-b.wav,4,s2,b",
    ],
)
def test_spreadsheets_read_like_a_clean_file(corpus, text):
    assert read(corpus(text)) == EXPECTED


@pytest.mark.parametrize(
    ("name", "audio", "text", "systems"),
    [
        ("DATA/sets/TRAINSET", "DATA/wav", "s1,s1-a.wav,2,-,x\ns1,s1-a.wav,3,-,y\ns2,s2-b.wav,4,-,x", ["s1", "s2"]),
        ("DATA/sets/train_mos_list.txt", "DATA/wav", "s1-a,2.5\ns2-b,4", ["s1", "s2"]),
        (
            "training_files/split1/clean/TRAINSET",
            "audios",
            "systemId,utteranceId,choice,listenerId\n015,s1-a,2,x\n015,s1-a,3,y\n15,s2-b,4,x",
            ["015", "15"],
        ),
        (
            "training_files/split1/clean/train_mos_list.txt",
            "audios",
            "utteranceId,mean\ns1-a.wav,2.5\ns2-b.wav,4",
            ["", ""],
        ),
        (
            "NISQA_corpus_file.csv",
            "deg",
            "db,con,file,filepath_deg,mos\nA_TRAIN,1,7,deg/s1-a.wav,2.5\nB_TRAIN,1,8,deg/s2-b.wav,4\nA_TEST,1,9,x.wav,1",
            ["A_TRAIN/1", "B_TRAIN/1"],
        ),
    ],
)
def test_public_layouts(corpus, tmp_path, name, audio, text, systems):
    assert read(corpus(text, name, audio), "train") == read(tmp_path, "train") == EXPECTED
    assert [clip.system for clip in read_ratings(tmp_path, "train").clips] == systems


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,mos\nwav/s1-a.wav,2,5", "decimal comma:\n  line 2"),
        ("path,mos\nwav/s1-a.wav,45\nwav/s2-b.wav,4\nwav/s2-b.wav,4", "line 2: the rating 45 is outside 1 to 5"),
        ("path,mos\n\nwav/s1-a.wav,good\nwav/gone.wav,3", "(?s)line 3: the rating 'good'.*1 of 2 clips.*line 4"),
        ("path,mos\nwav/s1-a.wav,nan", "not a number"),
        ("path,mos,MOS\nwav/s1-a.wav,2,3", "more than one column"),
        ("path,system,mos\nwav/s1-a.wav,x,2\nwav/s1-a.wav,y,3", "line 3.*another system"),
        ("name,grade,notes\nx,y,z", "no header row"),
        ("path,mos\n", "no rows"),
        ("path,mos\nwav/s1-a.wav,2".encode("utf-16"), "CSV UTF-8"),
        ("a,b,winner\nwav/s1-a.wav,wav/s2-b.wav,1", "line 2: the winner '1'"),
    ],
)
def test_a_bad_table_gets_its_cause_and_rows(corpus, text, message):
    with pytest.raises(DataError, match=message):
        read(corpus(text))


def test_options(corpus, tmp_path):
    table = corpus("path,mos\nC:\\study\\wav\\s1-a.wav,3.75\n/gone/s2-b.wav,7.5\nabsent.wav,1", audio="elsewhere")
    options = ReadOptions((0, 10), tmp_path / "elsewhere", skip_missing=True)
    ratings = read_ratings(table, None, options)
    assert ([(clip.path.name, clip.mos) for clip in ratings.clips], ratings.skipped) == (EXPECTED, 1)


def test_votes_with_ties(corpus):
    rows = ["s1-a.wav,s2-b.wav,A", "s2-b.wav,s1-a.wav,b", "s1-a.wav,s2-b.wav,Tie", "s1-a.wav,s2-b.wav,s2-b.wav"]
    ratings = read_ratings(corpus("\n".join(["a,b,winner", *rows])))
    assert ratings.votes == {(0, 1): 0.25}
    assert [pair_accuracy(np.array(scores), ratings).value for scores in ([2, 1], [1, 2], [1, 1])] == [1, 0, 0]


small = st.integers(0, 3)


@given(st.lists(st.tuples(small, small, small, small), min_size=3, max_size=25))
def test_metrics_match_their_definitions(rows):
    ratings = Ratings([Clip(Path(str(i)), r[1], f"s{r[2]}", f"t{r[3]}" * bool(r[3])) for i, r in enumerate(rows)])
    scores = np.array([row[0] for row in rows], float)
    rules = {
        "across": lambda a, b: a[2] != b[2],
        "within": lambda a, b: a[2] == b[2],
        "same_text": lambda a, b: a[2] != b[2] and a[3] == b[3] != 0,
    }
    for kind, rule in rules.items():
        right = [(a[0] - b[0]) * (a[1] - b[1]) > 0 for a, b in combinations(rows, 2) if rule(a, b) and a[1] != b[1]]
        result = pair_accuracy(scores, ratings, kind, draws=20)
        assert (result and (result.value, result.pairs)) == (
            pytest.approx((np.mean(right), len(right))) if right else None
        )
    if np.ptp(scores) and np.ptp(ratings.mos):
        assert srcc(scores, ratings.mos) == pytest.approx(spearmanr(scores, ratings.mos)[0])


def test_calibration_and_margin_recover_a_known_error():
    rng = np.random.default_rng(0)
    system = np.repeat(np.arange(150), 12)
    mos = rng.normal(3, 0.8, 150)[system] + rng.normal(0, 0.2, len(system))
    scores = mos + rng.normal(0, 0.2, 150)[system] + rng.normal(0, 0.3, len(system))
    ratings = Ratings([Clip(Path(str(i)), mos[i], str(system[i])) for i in range(len(mos))])
    scale = fit_scale(scores, ratings, True)
    margins = agreements(scores, ratings)
    assert calibration_error(margins, scale.slope) < 0.01 < 0.05 < calibration_error(margins, scale.slope / 2)
    assert scale.margin == pytest.approx(0.6745 * 0.2 * 2**0.5, rel=0.2)
    assert (
        fit_scale(-scores, ratings, True).slope is fit_scale(scores[:5], ratings.subset(range(5)), True).slope is None
    )
