import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import settings

from uppsqa_edge import PreferenceScorer, cli
from uppsqa_edge.runtime import CLIPS

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared" / "data"
A, B = ROOT / "examples/a.wav", ROOT / "examples/b.wav"
RATE = 16000

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the rated data sets are not in ../shared/data")


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def python(*args, **options):
    """Run a fresh interpreter, with this environment's commands on the path."""
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    return subprocess.run([sys.executable, *map(str, args)], capture_output=True, text=True, env=env, **options)


def noisy(samples, snr, seed=0):
    return samples + np.random.default_rng(seed).standard_normal(len(samples)) * samples.std() * 10 ** (-snr / 20)


def write(path, samples, rate=RATE, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, **options)
    return path


def write_csv(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="session")
def scorer():
    return PreferenceScorer(threads=2)


@pytest.fixture(scope="session")
def speech():
    return soundfile.read(A, dtype="float32")[0]


@pytest.fixture(scope="session")
def takes():
    """Twelve different stretches of clean speech, two seconds each."""
    joined = np.concatenate([soundfile.read(path)[0] for path in [A, *sorted(CLIPS.glob("clean*"))]])
    return [joined[start : start + 2 * RATE] for start in np.linspace(0, len(joined) - 2 * RATE, 12).astype(int)]


@pytest.fixture
def system(tmp_path, takes):
    """Makes a system's folder, with noise at `snr` dB."""

    def make(name, snr=None, suffix=".wav", count=12, prefix="take"):
        for index, take in enumerate(takes[:count]):
            write(tmp_path / name / f"{prefix}{index}{suffix}", take if snr is None else 0.5 * noisy(take, snr, index))
        return tmp_path / name

    return make


@pytest.fixture(scope="session")
def listening_test(tmp_path_factory, takes):
    """Made-up ratings of four noise levels, on twelve one-second texts."""
    folder, rows = tmp_path_factory.mktemp("ratings"), [["path", "system", "content", "mos"]]
    for level, snr in enumerate([0, 10, 20, 45]):
        for text, take in enumerate(takes):
            write(folder / f"audio/s{level}-{text}.wav", 0.5 * noisy(take[:RATE], snr, text))
            rows.append([f"audio/s{level}-{text}.wav", f"s{level}", f"text{text}", 1.5 + level])
    return write_csv(folder / "ratings.csv", rows)


@pytest.fixture
def run(capsys):
    """Runs a command in this process, and gives its status, stdout and stderr."""

    def call(*args, main=cli.main):
        capsys.readouterr()
        status = main(list(map(str, args)))
        out, err = capsys.readouterr()
        return status, json.loads(out) if "--json" in args and "score" not in args and out else out, err

    return call


@pytest.fixture(scope="session")
def encoders(tmp_path_factory):
    """Small checkpoints of the real classes, saved as a download would be."""
    import torch
    import transformers

    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("encoders")
    small = {
        "hidden_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "intermediate_size": 128,
        "conv_dim": [16] * 7,
        "num_conv_pos_embeddings": 16,
        "num_conv_pos_embedding_groups": 4,
        "layerdrop": 0.9,
    }
    stable = {"do_stable_layer_norm": True, "feat_extract_norm": "layer", "conv_bias": True}
    whisper = {f"{part}_{key}": 2 for part in ("encoder", "decoder") for key in ("layers", "attention_heads")}
    models = {
        "wav2vec2": transformers.Wav2Vec2ForCTC(transformers.Wav2Vec2Config(**small)),
        "wavlm": transformers.WavLMModel(transformers.WavLMConfig(**small)),
        "wavlm-stable": transformers.WavLMModel(transformers.WavLMConfig(**small, **stable)),
        "whisper": transformers.WhisperModel(
            transformers.WhisperConfig(d_model=64, encoder_ffn_dim=128, decoder_ffn_dim=8, **whisper)
        ),
        "mimi": transformers.MimiModel(
            transformers.MimiConfig(
                hidden_size=16, num_filters=2, upsample_groups=16, codebook_size=8, codebook_dim=8,
                vector_quantization_hidden_dimension=8, num_hidden_layers=1, intermediate_size=16,
            )
        ),
    }  # fmt: skip
    for name, model in models.items():
        model.save_pretrained(folder / name)
    return folder


@pytest.fixture(scope="session")
def small_paper(encoders):
    """Changes that put the small encoders into a two-encoder recipe."""
    sources = [f"model.encoders.{i}.source={encoders / name}" for i, name in enumerate(["wav2vec2", "wavlm"])]
    return [*sources, "model.encoders.0.layers=2", "model.encoders.1.layers=2", "model.lstm=16"]


def settings_of(*changes):
    return [part for change in changes for part in ("--set", change)]
