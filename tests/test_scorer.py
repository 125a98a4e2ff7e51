"""The scorer inside someone's program."""

import json
import math
import multiprocessing
import pickle
import shutil
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from itertools import islice, repeat

import numpy as np
import onnx
import pytest
from conftest import RATE, ROOT, A, B, noisy, python
from hypothesis import given
from hypothesis import strategies as st

from uppsqa_edge import AudioError, ModelError, PreferenceScorer, runtime
from uppsqa_edge.info import Scale
from uppsqa_edge.preference import preference, probability, winner
from uppsqa_edge.runtime import BUNDLED, available_cpus
from uppsqa_export.graphs import sealed

no_cuda = pytest.mark.skipif(runtime.CUDA in runtime.onnxruntime.get_available_providers(), reason="CUDA is installed")


def relabelled(scorer, **changes):
    graph = onnx.load(BUNDLED["cpu"])
    del graph.metadata_props[:]
    return sealed(graph, replace(scorer.info, **changes))


def test_golden_scores(scorer):
    golden = json.loads((ROOT / "tests/golden.json").read_text())
    exact = PreferenceScorer(BUNDLED["cuda"])
    for name, score in golden.items():
        assert exact.score(ROOT / name) == pytest.approx(score, abs=0.002)
        assert scorer.score(ROOT / name) == pytest.approx(score, abs=0.05)


def test_compare(scorer):
    result, reverse, same = scorer.compare(A, B), scorer.compare(B, A), scorer.compare(A, A)
    assert (result.winner, reverse.winner, same.winner) == ("a", "b", "tie")
    assert result.score == -reverse.score == pytest.approx(2 / (1 + math.exp(result.mos_b - result.mos_a)) - 1)
    assert result.probability == pytest.approx(1 - reverse.probability)
    assert (same.score, same.probability) == (0, 0.5)
    assert result.mos_a == scorer.score(A)


@given(st.floats(-4, 4), st.floats(0.1, 5))
def test_a_tie_is_a_probability_near_one_half(difference, slope):
    chance = probability(difference, slope)
    assert chance == pytest.approx(1 / (1 + math.exp(-slope * difference)))
    assert winner(difference, slope) == ("a" if chance > 0.6 else "b" if chance < 0.4 else "tie")
    assert -1 < preference(difference) < 1


def test_an_uncalibrated_model_gives_no_probability(scorer, speech):
    plain = PreferenceScorer(relabelled(scorer, scale=Scale()))
    close = plain.compare(speech, noisy(speech, 60), RATE)
    assert close.probability is None
    assert close.winner != "tie"
    assert plain.compare(A, A).winner == "tie"


def test_a_score_does_not_depend_on_company_or_threads(scorer, speech):
    short, loud = speech[: 2 * RATE], 50 * np.resize(speech, 10 * RATE)
    alone = scorer.score(short, RATE)
    assert [result.score for result in scorer.score_many([short, loud, short], RATE)][::2] == [alone, alone]
    assert scorer.compare(short, loud, RATE).mos_a == PreferenceScorer(threads=1).score(short, RATE) == alone
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: scorer.score(short, RATE), range(40))) == {alone}


def test_score_many_is_lazy_and_in_order(scorer):
    assert [result.index for result in islice(scorer.score_many(repeat(A)), 20)] == list(range(20))
    with pytest.raises(AudioError, match="several clips"):
        scorer.score_many(str(A))


def test_score_many_takes_files_that_the_caller_closes(scorer):
    def opened():
        for path in [A, B] * 3:
            with path.open("rb") as file:
                yield file

    assert [result.score for result in scorer.score_many(opened())] == [scorer.score(A), scorer.score(B)] * 3


def test_score_many_takes_a_buffer_that_the_caller_reuses(scorer, takes):
    def refilled():
        buffer = np.empty(2 * RATE)
        for take in takes:
            buffer[:] = take
            yield buffer

    assert [result.score for result in scorer.score_many(refilled(), RATE)] == [scorer.score(t, RATE) for t in takes]


def test_rank(scorer, speech):
    ranked = scorer.rank([np.zeros(RATE), noisy(speech, 10), speech, "absent.wav", speech[: RATE + RATE // 2]], RATE)
    assert [take.index for take in ranked[2:]] == [1, 0, 3]
    assert "silent" in ranked[3].error
    assert {take.index: take.warning[:12] for take in ranked if take.warning} == {4: "much shorter"}
    assert scorer.rank([]) == []


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_process_pools(scorer, method):
    with ProcessPoolExecutor(2, multiprocessing.get_context(method)) as pool:
        assert list(pool.map(scorer.score, [A, B], timeout=60)) == [scorer.score(A), scorer.score(B)]


def test_unpickling_notices_a_replaced_model(tmp_path):
    path = shutil.copy(BUNDLED["cpu"], tmp_path / "model.onnx")
    saved = pickle.dumps(PreferenceScorer(path))
    shutil.copy(BUNDLED["cuda"], path)
    with pytest.raises(ModelError, match="not the file"):
        pickle.loads(saved)


def test_bad_model_files(scorer, tmp_path, capfd):
    good, foreign = BUNDLED["cpu"].read_bytes(), onnx.load(BUNDLED["cpu"])
    del foreign.metadata_props[:]
    cases = [
        (good[:100_000], "damaged"),
        (good[:2_000_000] + bytes([good[2_000_000] ^ 1]) + good[2_000_001:], "checksum"),
        (b"", "not ONNX"),
        (A.read_bytes(), "not ONNX"),
        (foreign.SerializeToString(), "not a uppsqa model"),
        (relabelled(scorer, format=2), "newer format 2.*upgrade"),
    ]
    for data, message in cases:
        (tmp_path / "model.onnx").write_bytes(data)
        with pytest.raises(ModelError, match=f"model.onnx.*{message}"):
            PreferenceScorer(tmp_path / "model.onnx")
    with pytest.raises(ModelError, match="No such file"):
        PreferenceScorer(tmp_path / "absent.onnx")
    assert capfd.readouterr() == ("", "")


@no_cuda
def test_cuda_is_never_silently_the_cpu(monkeypatch):
    with pytest.raises(ModelError, match="onnxruntime-gpu"):
        PreferenceScorer(device="cuda")
    assert PreferenceScorer(device="auto").device == "cpu"
    # As with onnxruntime-gpu and no driver: the provider is listed, and a session quietly does without it.
    monkeypatch.setattr(runtime.onnxruntime, "get_available_providers", lambda: [runtime.CUDA, runtime.CPU])
    monkeypatch.setattr(
        runtime, "open_session", lambda file, threads, _, real=runtime.open_session: real(file, threads)
    )
    monkeypatch.setattr(runtime, "_load_cuda_libraries", lambda: None)
    with pytest.raises(ModelError, match="CUDA can't run here"):
        PreferenceScorer(device="cuda")
    fallen_back = PreferenceScorer(device="auto")
    assert (fallen_back.device, fallen_back.info.precision) == ("cpu", "int8")


def test_int8_on_cuda_names_the_float_export():
    with pytest.raises(ModelError, match="float export"):
        PreferenceScorer(BUNDLED["cpu"], device="cuda")


@pytest.mark.parametrize("options", [{"device": "gpu"}, {"threads": 0}, {"threads": 1.5}])
def test_bad_options(options):
    with pytest.raises(ModelError, match=next(iter(options))):
        PreferenceScorer(**options)


def test_a_containers_cpu_quota_is_respected(tmp_path):
    unlimited = available_cpus(tmp_path)
    (tmp_path / "cpu.max").write_text("max 100000\n")
    assert available_cpus(tmp_path) == unlimited
    (tmp_path / "cpu.max").write_text("50000 100000\n")
    assert available_cpus(tmp_path) == 1


def test_the_runtime_is_quiet_offline_and_light():
    program = f"""
import os, sys
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:1])
sys.addaudithook(lambda event, _: event.startswith("socket.") and os._exit(9))
from uppsqa_edge import PreferenceScorer
scorer = PreferenceScorer()
assert scorer.compare({str(A)!r}, {str(B)!r}).winner == "a"
assert scorer.threads == 1 or sys.platform != "linux"
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
assert not {{"torch", "scipy", "onnx", "matplotlib", "uppsqa_train"}} & sys.modules.keys()
"""
    done = python("-c", program)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
