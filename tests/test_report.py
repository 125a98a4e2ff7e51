"""The report page, and the examples."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
from conftest import RATE, ROOT, A, B, needs, python, read_csv, write

from uppsqa_edge import compare_systems
from uppsqa_edge.report import write_report

HOSTILE = "<img src=x onerror=alert(1)>&$x^$"
PROBE = """<script>addEventListener("load", () => document.title = JSON.stringify([
  [...document.images].filter(image => image.naturalWidth).length, document.images.length,
  [...document.querySelectorAll("audio")].filter(audio => audio.duration > 1).length,
  document.documentElement.scrollWidth <= innerWidth]))</script>"""


@needs("chromium")
def test_the_page_works_offline_in_a_browser(run, system, tmp_path):
    old, new = system("old", prefix=HOSTILE), system("new", 15, prefix=HOSTILE)
    (new / f"{HOSTILE}0.wav").write_text("oops")
    assert run("compare", old, new, "--report", tmp_path / "r.html")[0] == 0
    page = (tmp_path / "r.html").read_text()
    assert HOSTILE not in page
    assert str(tmp_path) not in page
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}

    # The page forbids scripts, so the probe runs in a copy that allows its own.
    (tmp_path / "probe.html").write_text(page.replace("default-src 'none';", "script-src 'unsafe-inline';") + PROBE)
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags += " disable-sync dump-dom" + (" no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else "")
    command = ["chromium", *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path / 'profile'}"]
    dom = subprocess.run(
        [*command, (tmp_path / "probe.html").as_uri()], capture_output=True, text=True, timeout=120
    ).stdout
    assert "<title>[6,6,7,true]</title>" in dom
    assert "The candidate is worse" in dom


def test_the_page_stays_small(system, scorer, speech, tmp_path):
    old, new = system("old"), system("new", 15)
    for folder, gain in ((old, 0), (new, 0.1)):
        write(folder / "long.wav", np.resize(speech, 120 * RATE) + gain * np.sin(np.arange(120 * RATE) ** 1.5))
    result = compare_systems(old, new, scorer)
    many = dict(enumerate(np.random.default_rng(0).uniform(1, 5, 20_000)))
    warnings = [*compare_systems(system("a", count=1), system("b", count=2), scorer).warnings] * 5000
    write_report(
        replace(result, baseline_scores=many, candidate_scores=many, warnings=warnings), tmp_path / "r.html", scorer
    )
    assert (tmp_path / "r.html").stat().st_size < 2_000_000


def test_an_unpaired_report(run, system, tmp_path):
    run("compare", system("old", 20), system("new", prefix="x"), "--unpaired", "--report", tmp_path / "r.html")
    assert "12 and 12 unpaired clips" in (tmp_path / "r.html").read_text()


def test_best_of_n_example(speech, tmp_path):
    cut = write(tmp_path / "cut.wav", speech[: 3 * RATE // 2])
    assert python(ROOT / "examples/best_of_n.py", B, cut, A).stdout == f"{A}\n"


def test_release_gate_example(system, tmp_path):
    old, new = system("old", 15), system("new")
    env = {**os.environ, "PATH": os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]}
    for folders, status in (((old, new), 0), ((new, old), 1)):
        assert subprocess.run([ROOT / "examples/release_gate.sh", *folders], cwd=tmp_path, env=env).returncode == status
    assert (tmp_path / "quality-report.html").exists()


def test_dask_example(system, scorer, tmp_path):
    folder = system("voice")
    shutil.copy(A, folder / "a.wav")
    done = python(ROOT / "examples/dask_corpus.py", folder, tmp_path / "out.csv", timeout=120)
    assert done.returncode == 0, done.stderr
    rows = read_csv(tmp_path / "out.csv")
    assert (len(rows), float(rows[0]["score"])) == (13, scorer.score(A))


def test_the_page_is_written_though_the_output_is_cut_off(system, tmp_path):
    command = ["-um", "uppsqa_edge", "compare", system("old"), system("new", 15), "--report", tmp_path / "r.html"]
    with subprocess.Popen([sys.executable, *command], stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert (process.returncode, (tmp_path / "r.html").exists()) == (141, True)
