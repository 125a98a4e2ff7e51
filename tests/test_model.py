"""SA-MOS and its encoders."""

import shutil

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from uppsqa_edge import DataError, ModelError
from uppsqa_train.checkpoint import BUNDLED, load_checkpoint, read_tensors, write_tensors
from uppsqa_train.config import EncoderConfig
from uppsqa_train.encoders import build_encoder
from uppsqa_train.model import SAMOS, Branch
from uppsqa_train.recipe import RECIPES, load_recipe
from uppsqa_train.spectra import HOP, SIZE, Details, LogMel, Spectrum


@pytest.fixture
def wave(speech):
    return torch.from_numpy(speech[None, :20_000])


def power_of(wave):
    return sum(part.square() for part in Spectrum()(wave))


@pytest.mark.parametrize("name", ["wav2vec2", "wavlm", "wavlm-stable"])
def test_every_hidden_state_matches_transformers_even_in_train_mode(encoders, wave, name):
    ours, _ = build_encoder(EncoderConfig(str(encoders / name)), 8, None)
    theirs, seen = transformers.AutoModel.from_pretrained(encoders / name), []
    theirs.encoder.layers[0].register_forward_pre_hook(lambda _, args: seen.append(args[0]))
    for layer in theirs.encoder.layers:
        layer.register_forward_hook(lambda _, __, out: seen.append(out[0] if isinstance(out, tuple) else out))
    theirs(wave / wave.square().mean().sqrt())
    torch.testing.assert_close(ours.train()(wave), seen, atol=2e-4, rtol=1e-3)


def test_whisper_matches_transformers(encoders, speech):
    ours, _ = build_encoder(EncoderConfig(str(encoders / "whisper")), 30, None)
    theirs = transformers.AutoModel.from_pretrained(encoders / "whisper").encoder
    wave = torch.from_numpy(speech).repeat(12)[None, : 2999 * HOP + SIZE]
    expected = theirs(ours.mel(power_of(wave)).transpose(1, 2)).last_hidden_state
    torch.testing.assert_close(theirs.layer_norm(ours(wave)[-1]), expected, atol=1e-4, rtol=1e-3)

    reference = transformers.WhisperFeatureExtractor()(speech, sampling_rate=16000).input_features[0].T[2:200, :76]
    mel = LogMel(80)(power_of(torch.from_numpy(speech[None, 120:])))[0, :198, :76].numpy()
    assert mel[reference > 0] == pytest.approx(reference[reference > 0], abs=1e-3)


def test_details_tell_a_pulse_train_from_its_scrambled_phases_and_from_noise():
    def measures(x):
        x = 0.05 * x[None] / x.std()
        details = Details(4)(x, *Spectrum()(x), power_of(x))[0].mean(0)
        return [float(part.mean()) for part in details.split([22, 22, 12, 14])]

    torch.manual_seed(0)
    pulses = 1.0 * (torch.arange(16000) % 80 == 0)
    scrambled = torch.fft.irfft(torch.fft.rfft(pulses) * torch.exp(2j * torch.pi * torch.rand(8001)))
    (depth, steadiness, drift, flutter), smeared, noise = map(measures, (pulses, scrambled, torch.randn(16000)))
    assert depth > noise[0] + 0.5
    assert steadiness > noise[1] + 2
    assert drift < noise[2] - 1
    assert smeared[:3] == pytest.approx([depth, steadiness, drift], abs=0.5)
    assert flutter > smeared[3] + 1


def test_details_and_a_narrow_feed_start_as_the_pretrained_encoder(encoders, wave):
    def states(**settings):
        return build_encoder(EncoderConfig(str(encoders / "whisper"), **settings), 8, None)[0](wave[:, :19_920])

    plain = states()[0]
    assert torch.equal(states(details=True)[0], plain[:, : states(details=True)[0].shape[1]])
    torch.testing.assert_close(states(feed=128), states())
    with pytest.raises(ModelError, match="for Whisper"):
        build_encoder(EncoderConfig(str(encoders / "wavlm"), details=True), 8, None)


def test_the_bundled_model_scores_clips_in_a_batch_as_it_does_alone(wave):
    model, clips = load_checkpoint().model, [wave[0, :9000], wave[0], wave[0, 4000:13000]]
    alone = [model([clip])[0] for clip in clips]
    torch.testing.assert_close(model(clips), alone, atol=1e-4, rtol=0)
    stored = [torch.cat([model.features(clip, branch) for branch in range(3)], -1) for clip in clips]
    torch.testing.assert_close(model(stored), alone, atol=1e-4, rtol=0)


def test_one_hot_layer_weights_return_that_layer():
    branch, states = Branch(3, 8, 0), list(torch.randn(3, 5, 8))
    branch.weights.data = torch.tensor([0.0, 1, 0]).log()
    torch.testing.assert_close(branch(states), states[1])


def test_clips_in_a_batch_score_as_they_do_alone(small_paper, wave):
    model = SAMOS(
        load_recipe("paper", [*small_paper, "model.encoders.0.dropout=0", "model.encoders.1.dropout=0"]).model
    )
    clips = [wave[0, :9000], wave[0], 3 * wave[0, 4000:13000]]
    alone = [model.train()([clip])[0] for clip in clips]
    torch.testing.assert_close(model(clips), alone)
    stored = [torch.cat([model.features(clip, branch) for branch in (0, 1)], -1) for clip in clips]
    torch.testing.assert_close(model(stored), alone)


def test_an_encoder_that_can_not_load_is_never_random(encoders, tmp_path):
    with pytest.raises(ModelError, match="can't load the encoder"):
        build_encoder(EncoderConfig(str(tmp_path / "absent")), 8, None)
    partial = shutil.copytree(encoders / "wavlm", tmp_path / "partial")
    weights = load_file(partial / "model.safetensors")
    save_file({k: v.clone() for k, v in weights.items() if "layers.1" not in k}, partial / "model.safetensors")
    with pytest.raises(ModelError, match="lacks"):
        build_encoder(EncoderConfig(str(partial)), 8, None)


def test_bad_checkpoints(tmp_path):
    tensors, header = read_tensors(BUNDLED)
    write_tensors(tmp_path / "newer", tensors, {**header, "format": 2})
    write_tensors(tmp_path / "partial", dict(list(tensors.items())[1:]), header)
    (tmp_path / "cut").write_bytes(BUNDLED.read_bytes()[:-100])
    torch.save({}, tmp_path / "pickle")
    cases = {"newer": "newer format", "partial": "damaged", "cut": "damaged", "pickle": "not a uppsqa", "no": "no such"}
    for name, message in cases.items():
        with pytest.raises(ModelError, match=message):
            load_checkpoint(tmp_path / name)


def test_recipes(tmp_path):
    assert all(load_recipe(file.stem).name == file.stem for file in RECIPES.iterdir())
    assert load_recipe("edge").model == load_checkpoint().model.config
    (tmp_path / "mine.yaml").write_text("base: large\nhead_rate: 1e-4\nmodel: {lstm: 8}")
    mine = load_recipe(str(tmp_path / "mine.yaml"), ["model.encoders.1.layers=2"])
    assert (mine.head_rate, mine.model.lstm, mine.model.encoders[1].layers) == (1e-4, 8, 2)
    for change in ("epoks=3", "epochs=many", "epochs=0", "model.head_pool=99", "model.encoders.5.layers=1"):
        with pytest.raises(DataError, match="can't be used"):
            load_recipe("edge", [change])
