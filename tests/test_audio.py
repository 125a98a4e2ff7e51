"""Audio as users really have it."""

import io
import subprocess
import sys

import numpy as np
import pytest
import soundfile
import soxr
from conftest import RATE, A, needs, noisy, write
from hypothesis import given
from hypothesis import strategies as st

from uppsqa_edge import AudioError
from uppsqa_edge.audio import Preprocessing, windows
from uppsqa_edge.pooling import bounded
from uppsqa_edge.runtime import CLIPS


@pytest.fixture(params=[A, *sorted(CLIPS.glob("*.flac"))], ids=lambda path: path.stem)
def clip(request):
    return soundfile.read(request.param, dtype="float32")[0]


def test_level_and_sample_type_do_not_matter(scorer, clip):
    whole = np.round(clip * 32767)
    expected = pytest.approx(scorer.score(clip, RATE), abs=0.02)
    integers = whole.astype(np.int16), whole.astype(np.int32) << 16, np.round(0.1 * whole).astype(np.int16)
    for copy in (0.1 * clip, 1e-6 * clip, whole, *integers, clip.tolist()):
        assert scorer.score(copy, RATE) == expected


@pytest.mark.parametrize("rate", [22050, 24000, 44100, 48000])
def test_sample_rate_does_not_matter(scorer, clip, rate):
    assert scorer.score(soxr.resample(clip, RATE, rate), rate) == pytest.approx(scorer.score(clip, RATE), abs=0.05)


def test_stereo_is_the_mono_score(scorer, clip):
    for channels in ([clip, clip], [clip, 0 * clip], [0 * clip, clip], [clip, -clip], [clip]):
        for samples in (np.array(channels), np.array(channels).T):
            assert scorer.score(samples, RATE) == pytest.approx(scorer.score(clip, RATE), abs=0.05)


def test_added_silence_does_not_matter(scorer, clip):
    dither = np.random.default_rng(0).integers(-1, 2, RATE) / 32768
    for padded in (np.pad(clip, (RATE, 0)), np.pad(clip, (0, RATE)), np.pad(clip, 20 * RATE), np.r_[dither, clip]):
        assert scorer.score(padded, RATE) == pytest.approx(scorer.score(clip, RATE), abs=0.05)


@given(st.integers(0, 2 * RATE), st.integers(0, 2 * RATE), st.floats(1, 20), st.floats(-120, -70))
def test_rounding_a_faint_lead_or_tail_to_zeros_moves_no_window(scorer, speech, before, after, seconds, decibels):
    clip = np.pad(np.resize(speech, int(seconds * RATE)), (before, after))
    clip += np.random.default_rng(0).uniform(-1, 1, len(clip)) * speech.std() * 10 ** (decibels / 20)
    exact, rounded = (list(windows(x, RATE, scorer.info.preprocessing)) for x in (clip, np.round(clip * 32767)))
    assert [w.start for w in rounded] == pytest.approx([w.start for w in exact], abs=0.005)
    assert [w.seconds for w in rounded] == pytest.approx([w.seconds for w in exact], abs=0.005)


@given(st.integers(RATE // 2, 20 * RATE))
def test_the_timeline_stays_inside_a_clip_that_has_no_margin_of_its_own(scorer, length):
    segments = scorer.timeline(np.random.default_rng(0).standard_normal(length), RATE)
    assert (segments[0].start, segments[-1].end) == pytest.approx((0, length / RATE))
    assert all(segment.start < segment.end for segment in segments)


def test_an_offset_does_not_matter(scorer, clip):
    assert scorer.score(clip + 0.05, RATE) == pytest.approx(scorer.score(clip, RATE), abs=0.02)


def test_a_long_quiet_pause_is_not_heard_as_noise(scorer, speech):
    window = np.resize(speech, 8 * RATE)
    pause = np.random.default_rng(0).standard_normal(32 * RATE) * speech.std() * 0.003
    assert scorer.score(np.r_[window, pause, window], RATE) == pytest.approx(scorer.score(window, RATE), abs=0.2)


@pytest.mark.parametrize(
    ("name", "options", "tolerance"),
    [
        *((f"{kind}.wav", {"subtype": kind}, 0.02) for kind in ("PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")),
        *((f"{kind}.wav", {"subtype": kind}, 2) for kind in ("PCM_U8", "ULAW")),
        ("extensible.wav", {"format": "WAVEX"}, 0.02),
        *((name, {}, 0.02) for name in ("a.flac", "a.aiff", "A.WAV", "naïve 声.wav")),
        *((name, {}, 0.5) for name in ("a.mp3", "a.ogg")),
        ("a.opus", {"format": "OGG", "subtype": "OPUS"}, 0.5),
    ],
)
def test_formats(scorer, speech, tmp_path, name, options, tolerance):
    assert scorer.score(write(tmp_path / name, speech, **options)) == pytest.approx(scorer.score(A), abs=tolerance)


@needs("ffmpeg")
@needs("sox")
@pytest.mark.parametrize(
    "command",
    [
        "ffmpeg -v error -i - -f wav -",
        "ffmpeg -v error -i - -f flac -",
        "sox -V1 -t wav - -t raw - | sox -V1 -t raw -r 16000 -e signed -b 16 - -t wav -",
    ],
)
def test_piped_files_with_no_length(scorer, tmp_path, command):
    data = subprocess.run(command, shell=True, input=A.read_bytes(), capture_output=True, check=True).stdout
    (tmp_path / "piped.wav").write_bytes(data)
    assert scorer.score(tmp_path / "piped.wav") == scorer.score(data) == scorer.score(A)


def test_a_streamed_wav_whose_header_says_it_is_empty(scorer, tmp_path):
    streamed = write(tmp_path / "streamed.wav", np.zeros(0))
    streamed.write_bytes(streamed.read_bytes() + A.read_bytes()[44:])
    assert scorer.score(streamed) == scorer.score(A)


@needs("ffmpeg")
@pytest.mark.parametrize("name", ["phone.m4a", "browser.webm"])
def test_media_files_need_their_extra(scorer, tmp_path, monkeypatch, name):
    subprocess.run(["ffmpeg", "-v", "error", "-i", A, "-ar", "48000", "-ac", "2", tmp_path / name], check=True)
    assert scorer.score(tmp_path / name) == pytest.approx(scorer.score(A), abs=0.3)
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(AudioError, match=r"\[media\]"):
        scorer.score(tmp_path / name)


def test_a_long_mp3_streams_as_it_reads_whole(scorer, speech, tmp_path):
    path = write(tmp_path / "long.mp3", np.resize(speech, 40 * RATE))
    assert scorer.score(path) == pytest.approx(scorer.score(soundfile.read(path)), abs=0.005)


def test_every_kind_of_input_scores_alike(scorer, speech):
    with A.open("rb") as file:
        inputs = [str(A), A.read_bytes(), io.BytesIO(A.read_bytes()), file, file, (speech, RATE), soundfile.read(A)]
        assert {scorer.score(audio) for audio in inputs} == {scorer.score(A)}


def test_the_callers_array_is_left_alone(scorer, speech):
    copy = speech.copy()
    scorer.score(copy, RATE)
    assert np.array_equal(copy, speech)


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        (np.zeros(0), "no samples"),
        *((np.linspace(0.1, 0.5, count), "too short") for count in (1, 399, 743)),
        (np.zeros(RATE), "silent"),
        (np.full(RATE, 0.3), "silent"),
        (np.r_[np.sin(np.arange(RATE)), np.nan], "NaN"),
        (np.r_[np.sin(np.arange(RATE)), np.inf], "infinite"),
    ],
)
def test_bad_audio_names_the_file_and_the_cause(scorer, tmp_path, samples, cause):
    path = write(tmp_path / "bad.wav", samples, subtype="FLOAT")
    with pytest.raises(AudioError, match=f"bad.wav: .*{cause}"):
        scorer.score(path)
    with pytest.raises(AudioError, match=cause):
        scorer.score(samples, RATE)


def test_unreadable_files_do_not_stop_the_rest(scorer, tmp_path, capfd):
    for name, text in {"text.wav": "not audio " * 99, "text.mp3": "not audio " * 99, "empty.wav": ""}.items():
        (tmp_path / name).write_text(text)
    bad = [*sorted(tmp_path.iterdir()), tmp_path / "absent.wav", tmp_path]
    *failed, good = scorer.score_many([*bad, A])
    assert all(result.score is None and str(path) in result.error for path, result in zip(bad, failed, strict=True))
    assert good.score == scorer.score(A)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("audio", "rate", "cause"),
    [
        (np.ones(RATE), None, "pass sample_rate="),
        (np.ones(RATE), 16, "16 Hz"),
        (np.ones(RATE), 16000.5, "whole number"),
        (np.ones((32, RATE)), RATE, "score_many"),
        (None, RATE, "expected a path"),
        ((RATE, np.ones(RATE)), None, "samples, rate"),
    ],
)
def test_misuse_is_explained(scorer, audio, rate, cause):
    with pytest.raises(AudioError, match=cause):
        scorer.score(audio, rate)


def test_the_score_is_smooth_across_a_windows_edge(scorer, speech):
    long = noisy(np.resize(speech, 9 * RATE), 35)
    scores = [scorer.score(long[: 8 * RATE + extra], RATE) for extra in (-1, 0, 1, 2, 50)]
    assert np.ptp(scores) < 0.05


def test_sounds_that_are_not_speech_score_under_speech(scorer):
    steps = np.arange(3 * RATE)
    sounds = [np.random.default_rng(0).standard_normal(len(steps)), np.sin(steps * 0.17), 1.0 * (steps % 1600 == 0)]
    assert all(1 < scorer.score(sound, RATE) < 1.5 for sound in sounds)


def test_very_bad_clips_keep_their_order(scorer, speech):
    scores = [scorer.score(noisy(speech, snr), RATE) for snr in (30, 20, 10, 0, -10)]
    assert all(better > worse > 1 for better, worse in zip(scores, scores[1:], strict=False))


@pytest.mark.parametrize("at", [5.3, 20.7, 47.2])
@pytest.mark.parametrize("fault", ["glitch", "dropout"])
def test_a_brief_fault_lowers_a_long_clip_and_is_found(scorer, speech, fault, at):
    clean = np.resize(speech, 60 * RATE)
    start = int(at * RATE) + int(np.abs(clean[int(at * RATE) :][: RATE // 2]).argmax()) - 2000
    harmed = clean.copy()
    harmed[start : start + 4000] = np.random.default_rng(0).uniform(-1, 1, 4000) * (fault == "glitch")
    assert scorer.score(harmed, RATE) < scorer.score(clean, RATE) - 0.02
    worst = min(scorer.timeline(harmed, RATE), key=lambda segment: segment.score)
    assert worst.start - 0.3 < start / RATE < worst.end + 0.3


def test_the_timeline_counts_from_the_start_of_the_file(scorer, speech):
    plain, late = scorer.timeline(speech, RATE), scorer.timeline(np.pad(speech, (3 * RATE, 0)), RATE)
    assert [segment.start for segment in late] == pytest.approx([segment.start + 3 for segment in plain])


def test_a_long_file_is_read_as_it_is_scored(speech, tmp_path):
    path = write(tmp_path / "long.wav", np.resize(speech, 300 * RATE))
    with path.open("rb") as file:
        stream = windows(file, None, Preprocessing())
        assert len(next(stream).samples) == 8 * RATE
        assert file.tell() < path.stat().st_size / 10
        stream.close()


@given(st.integers(RATE, 40 * RATE), st.sampled_from([8000, 16000, 44100]))
def test_windows_cover_a_clip_once(length, rate):
    cut = list(windows(np.random.default_rng(0).standard_normal(length), rate, Preprocessing()))
    assert sum(window.seconds for window in cut) == pytest.approx(length / rate, abs=1e-3)
    assert [window.start for window in cut] == [8 * index for index in range(len(cut))]
    assert all(len(w.samples) <= 8 * RATE and w.samples.std() == pytest.approx(0.05, rel=0.02) for w in cut)


@given(st.floats(-100, 100), st.floats(0.001, 10))
def test_bounding_keeps_order(raw, step):
    assert 1 < bounded(raw) < bounded(raw + step) < 5
