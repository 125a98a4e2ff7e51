"""SA-MOS and its encoders."""

import shutil

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from uppsqa_edge import DataError, ModelError
from uppsqa_train.checkpoint import BUNDLED, load_checkpoint, read_tensors, write_tensors
from uppsqa_train.config import EncoderConfig
from uppsqa_train.encoders import LogMel, build_encoder
from uppsqa_train.model import SAMOS, Branch
from uppsqa_train.recipe import RECIPES, load_recipe


@pytest.fixture
def wave(speech):
    return torch.from_numpy(speech[None, :20_000])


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
    wave = torch.from_numpy(speech).repeat(12)[None, : 2999 * LogMel.HOP + LogMel.SIZE]
    expected = theirs(ours.mel(wave).transpose(1, 2)).last_hidden_state
    torch.testing.assert_close(theirs.layer_norm(ours(wave)[-1]), expected, atol=1e-4, rtol=1e-3)

    reference = transformers.WhisperFeatureExtractor()(speech, sampling_rate=16000).input_features[0].T[2:200, :76]
    mel = LogMel(80)(torch.from_numpy(speech[None, 120:]))[0, :198, :76].numpy()
    assert mel[reference > 0] == pytest.approx(reference[reference > 0], abs=1e-3)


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
