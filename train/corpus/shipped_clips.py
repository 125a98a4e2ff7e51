"""Make the example clips, and the clips that exports and devices are checked on. Piper's output varies between runs."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from synthesize import Voice, espeak, piper

from uppsqa_edge.audio import RATE, load
from uppsqa_train import faults, resynthesis

ROOT = Path(__file__).parents[2]


def save(path: Path, samples: np.ndarray) -> None:
    soundfile.write(path, 0.7 * samples / np.abs(samples).max(), RATE)


def main() -> None:
    rng, nothing = np.random.default_rng(1), faults.Material([], [], [])
    cori, john, linda = map(piper, ["en_GB-cori-high", "en_US-john-medium", "en_US-ljspeech-medium"])
    example = load(cori("Which of these two recordings would you rather listen to all day?", "en"))
    save(ROOT / "examples/a.wav", example)
    save(ROOT / "examples/b.wav", resynthesis.mel_inversion(example, 0.5, rng))
    hiss = partial(faults.modulated_noise, severity=0.5, rng=rng, material=nothing)
    clips: list[tuple[str, Voice, str, Callable | None]] = [
        ("clean-1", cori, "A gentle breeze moved the curtains in the hall.", None),
        ("clean-2", john, "They found the missing keys under a pile of books.", None),
        ("clean-3", linda, "Bring a warm jacket, because the nights are chilly.", None),
        ("formant", partial(espeak, "m3"), "This voice was made from simple rules.", None),
        (
            "vocoder",
            john,
            "The last bus leaves the square at midnight.",
            lambda x: resynthesis.mel_inversion(x, 0.3, rng),
        ),
        (
            "rough",
            cori,
            "Every shop on the street was shut for the holiday.",
            lambda x: resynthesis.phase_noise(x, 0.5, rng),
        ),
        ("hiss", linda, "She wrote the address on the back of her hand.", hiss),
        ("clipped", john, "Good coffee is worth a short walk.", lambda x: faults.clipping(x, 0.6, rng, nothing)),
    ]
    for name, voice, text, fault in clips:
        samples = load(voice(text, "en-us"))
        save(ROOT / f"uppsqa_edge/data/clips/{name}.flac", fault(samples) if fault else samples)


if __name__ == "__main__":
    main()
