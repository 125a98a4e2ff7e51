"""Widen the training speech with Piper, Kokoro and espeak-ng voices.

    python train/corpus/synthesize.py OUT [--kokoro-voices DIR]

Writes OUT/files.csv (path,source,group) beside the clips. Needs the espeak-ng program.
"""

import argparse
import csv
import io
import json
import re
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from huggingface_hub import hf_hub_download

from uppsqa_edge.runtime import onnxruntime

Voice = Callable[[str, str], tuple[np.ndarray, int]]

SENTENCES = json.loads(Path(__file__).with_name("sentences.json").read_text(encoding="utf-8"))
PIPER = ["en_US-ljspeech-medium", "en_US-john-medium", "en_US-kristin-medium", "en_US-norman-medium",
         "en_US-bryce-medium"]  # fmt: skip
# The first letter of a Kokoro voice's name gives its language.
KOKORO = {"a": "en-us", "b": "en-us", "e": "es", "f": "fr-fr", "h": "hi", "i": "it", "j": "ja", "p": "pt-br",
          "z": "cmn"}  # fmt: skip


def phonemes(text: str, language: str) -> str:
    run = subprocess.run(["espeak-ng", "-q", "--ipa", "-v", language, text], capture_output=True, check=True)
    clauses = re.sub(r"\(.*?\)", "", run.stdout.decode()).strip().splitlines()
    return ", ".join(clause.strip() for clause in clauses) + ("?" if text[-1] in "?？" else ".")


def piper(name: str) -> Voice:
    locale, speaker, size = name.split("-")
    file = f"en/{locale}/{speaker}/{size}/{name}.onnx"
    session = onnxruntime.InferenceSession(hf_hub_download("rhasspy/piper-voices", file))
    config = json.loads(Path(hf_hub_download("rhasspy/piper-voices", file + ".json")).read_bytes())
    table = config["phoneme_id_map"]

    def speak(text: str, language: str) -> tuple[np.ndarray, int]:
        symbols = ["^", *(s for s in phonemes(text, language) if s in table)]
        ids = [i for s in symbols for i in table[s] + table["_"]] + table["$"]
        scales = np.array([0.667, 1.0, 0.8], np.float32)
        feed = {"input": np.array([ids]), "input_lengths": np.array([len(ids)]), "scales": scales}
        return session.run(None, feed)[0].ravel(), config["audio"]["sample_rate"]

    return speak


def kokoro(folder: Path) -> Iterator[tuple[str, Voice]]:
    repo = "onnx-community/Kokoro-82M-v1.0-ONNX"
    session = onnxruntime.InferenceSession(hf_hub_download(repo, "onnx/model.onnx"))
    table = json.loads(Path(hf_hub_download(repo, "tokenizer.json")).read_bytes())["model"]["vocab"]

    def speak(styles: np.ndarray, text: str, language: str) -> tuple[np.ndarray, int]:
        ids = [table[s] for s in phonemes(text, language) if s in table]
        feed = {"input_ids": np.array([[0, *ids, 0]]), "style": styles[len(ids)], "speed": np.ones(1, np.float32)}
        return session.run(None, feed)[0].ravel(), 24000

    for file in sorted(folder.glob("*.bin")):
        yield file.stem, partial(speak, np.fromfile(file, np.float32).reshape(-1, 1, 256))


def espeak(variant: str, text: str, language: str) -> tuple[np.ndarray, int]:
    command = ["espeak-ng", "--stdout", "-v", f"{language}+{variant}", text]
    return soundfile.read(io.BytesIO(subprocess.run(command, capture_output=True, check=True).stdout))


def voices(kokoro_folder: Path | None) -> Iterator[tuple[str, str, Voice, list[str]]]:
    """Each voice's source, name and the language of each clip that it will speak."""
    for name in PIPER:
        yield "piper", name, piper(name), ["en-us"] * 16 + ["de", "es", "it", "de"]
    for variant in ["m1", "m3", "f2", "f4", "klatt"]:
        yield "espeak", variant, partial(espeak, variant), list(SENTENCES)
    for name, voice in kokoro(kokoro_folder) if kokoro_folder else ():
        yield "kokoro", name, voice, [KOKORO[name[0]]] * 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--kokoro-voices", type=Path, help="a folder of Kokoro's voice files, such as af_heart.bin")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    turn = 0
    with (args.out / "files.csv").open("w", newline="", encoding="utf-8") as index:
        rows = csv.writer(index)
        rows.writerow(["path", "source", "group"])
        for source, name, voice, languages in voices(args.kokoro_voices):
            for number, language in enumerate(languages):
                turn += 1
                path = args.out / f"{source}-{name}-{number}.flac"
                if not path.exists():
                    samples, rate = voice(SENTENCES[language][turn % len(SENTENCES[language])], language)
                    soundfile.write(path, 0.9 * samples / np.abs(samples).max(), rate)
                rows.writerow([path.name, source, name])


if __name__ == "__main__":
    main()
