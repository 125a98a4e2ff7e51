"""`uppsqa compare` on files, `score`, `evaluate`, and `uppsqa-bench`."""

import json
import shutil
import signal
import subprocess
import sys
from dataclasses import asdict

import pytest
from conftest import A, B, python, read_csv
from test_scorer import relabelled

from uppsqa_bench import cli as bench
from uppsqa_edge.info import Scale
from uppsqa_edge.runtime import BUNDLED


def test_compare_two_files(run, scorer):
    assert run("compare", A, B, "--json") == (0, asdict(scorer.compare(A, B)), "")
    assert run("compare", B, A)[1].startswith(f"{A} sounds better")
    assert run("compare", A, B, "--device", "auto")[2] in ("device: cpu\n", "device: cuda\n")


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["compare", A, "absent.wav"], "absent.wav: No such file"),
        (["compare", A, B, "--fail-if-worse"], "two folders"),
        (["compare", A, A.parent], "Not a directory"),
        (["compare", A, B, "--model", B], "not ONNX"),
        (["score", A, "--resume"], "needs --output"),
        (["rank", A.parent], "two or more"),
        (["evaluate", A], "not UTF-8"),
    ],
)
def test_bad_input_exits_2(run, args, message):
    status, out, err = run(*args)
    assert (status, out) == (2, "")
    assert message in err


def test_a_folder_scores_the_same_twice_despite_a_bad_file(run, system):
    folder = system("voice")
    (folder / "bad.wav").write_text("oops")
    status, out, err = run("score", folder, "--json")
    rows = list(map(json.loads, out.splitlines()))
    assert (status, out, err) == run("score", folder, "--json", "--threads", 1)
    assert status == 2
    assert [row["path"] for row in rows] == sorted(map(str, folder.iterdir()))
    assert [row["score"] is None for row in rows] == [True] + [False] * 12


def test_names_stay_text_in_csv(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(A, '=SUM(1,"2").wav')
    (tmp_path / "@bad.wav").write_text("oops")
    run("score", ".", "-o", "out.csv")
    good, bad = read_csv(tmp_path / "out.csv")
    assert good["path"] == './=SUM(1,"2").wav'
    assert bad["error"].startswith("./@bad.wav")


@pytest.mark.parametrize("style", ["--csv", "--json"])
@pytest.mark.parametrize("kept", [0, 0.004, 0.45, 1])
def test_resuming_gives_the_same_file(run, system, tmp_path, style, kept):
    folder, out = system("voice"), tmp_path / "scores"
    run("score", folder, style, "-o", out)
    whole = out.read_bytes()
    out.write_bytes(whole[: int(kept * len(whole))])
    assert run("score", folder, style, "-o", out, "--resume")[0] == 0
    assert out.read_bytes() == whole


def test_an_existing_file_is_never_lost(run, tmp_path):
    out, notes = tmp_path / "scores.csv", tmp_path / "notes.txt"
    run("score", A, "-o", out)
    notes.write_text("my notes, with no newline")
    before = out.read_bytes()
    assert "exists" in run("score", B, "-o", out)[2]
    assert "another model" in run("score", B, "-o", out, "--resume", "--model", BUNDLED["cuda"])[2]
    assert "can't be resumed" in run("score", B, "-o", notes, "--resume")[2]
    assert (out.read_bytes(), notes.read_text()) == (before, "my notes, with no newline")


@pytest.mark.parametrize(("how", "status", "said"), [("pipe", 141, ""), ("interrupt", 130, "interrupted\n")])
def test_ending_early_is_clean(how, status, said):
    command = [sys.executable, "-m", "uppsqa_edge", "score", *["a.wav"] * 20_000]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "cwd": A.parent}
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), **streams) as child:
        assert child.stdout.readline().endswith("a.wav\n")
        if how == "pipe":
            child.stdout.close()
        else:
            child.send_signal(signal.SIGINT)
            child.stdout.read()
        assert (child.stderr.read(), child.wait()) == (said, status)


def test_evaluate(run, listening_test):
    status, result, _ = run("evaluate", listening_test, "--json")
    assert (status, result["clips"], result["system_srcc"]) == (0, 48, pytest.approx(1))
    assert (result["pair_accuracy"]["pairs"], result["same_text_accuracy"]["pairs"]) == (6 * 144, 6 * 12)
    assert result["pair_accuracy"]["low"] > 0.8
    assert "same text" in run("evaluate", listening_test)[1]


def test_no_mos_scale_reaches_every_output(run, scorer, system, listening_test, tmp_path):
    (tmp_path / "lm.onnx").write_bytes(relabelled(scorer, scale=Scale(mos=False, slope=2.0)))
    folders = system("old"), system("new", 20)
    for args in (
        ["compare", A, B],
        ["compare", *folders],
        ["rank", *folders],
        ["score", A],
        ["evaluate", listening_test],
    ):
        _, out, err = run(*args, "--model", tmp_path / "lm.onnx")
        assert "no MOS scale" in out + err
        assert '"mos_scale": false' in json.dumps(run(*args, "--json", "--model", tmp_path / "lm.onnx")).replace(
            "\\", ""
        )


@pytest.mark.parametrize(
    ("package", "args", "extra"),
    [
        ("uppsqa_train", ["x.csv"], "train"),
        ("uppsqa_export", ["--quantize"], "export"),
        ("uppsqa_edge", ["compare", ".", ".", "--report", "r.html"], "report"),
        ("uppsqa_bench", ["--plot", "p.png"], "report"),
    ],
)
def test_a_missing_extra_is_named(package, args, extra):
    absent = "import sys; sys.modules.update(dict.fromkeys(['torch', 'onnx', 'sklearn', 'jinja2', 'matplotlib']))"
    done = python("-c", f"{absent}; from {package}.cli import main; sys.exit(main())", *args)
    assert done.returncode == 2
    assert f'pip install ".[{extra}]"' in done.stderr


def test_bench_compares_models_and_checks_their_scores(run, scorer, tmp_path):
    wrong = {name: score + 0.2 for name, score in scorer.info.reference.items()}
    (tmp_path / "wrong.onnx").write_bytes(relabelled(scorer, reference=wrong))
    quick = ["--lengths", 1, 2, "--budget", 0, "--threads", 2]
    models = ["--model", "float", tmp_path / "wrong.onnx"]
    status, result, _ = run(*quick, *models, "--json", "--plot", tmp_path / "plot.png", main=bench.main)
    first, second = result["models"]
    assert (status, first["check"]["passed"], second["check"]["passed"]) == (1, True, False)
    assert (first["precision"], first["provider"]) == ("float32", "CPUExecutionProvider")
    assert [(row["call"], row["seconds"]) for row in first["latency"]] == [
        ("clip", 1),
        ("pair", 1),
        ("clip", 2),
        ("pair", 2),
    ]
    assert [row["threads"] for row in first["throughput"]] == [1, 2]
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    status, out, _ = run(*quick, main=bench.main)
    assert (status, "scores match" in out) == (0, True)
