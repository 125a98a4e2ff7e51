"""The baseline that a user would otherwise build: Optimum's stock export and quantization of the same encoders."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import transformers
from optimum.exporters.onnx import onnx_export_from_model
from optimum.onnxruntime import AutoQuantizationConfig, ORTQuantizer

from uppsqa_edge.audio import RATE
from uppsqa_edge.runtime import open_session


def stock_encoders(architectures: list[dict], threads: int) -> tuple[Callable[[np.ndarray], object], int]:
    """A call that runs a checkpoint's encoders, with no head, and their size in bytes.

    They are cut to the same depth as ours. Their weights are random, which makes no difference to their speed.
    """
    built = [_stock_encoder(architecture, threads) for architecture in architectures]
    return lambda samples: [run(samples) for run, _ in built], sum(size for _, size in built)


def _stock_encoder(architecture: dict, threads: int) -> tuple[Callable[[np.ndarray], object], int]:
    config = transformers.AutoConfig.for_model(**architecture)
    whisper = config.model_type == "whisper"
    if whisper:
        config.decoder_layers = 1
    with tempfile.TemporaryDirectory() as folder:
        kind = transformers.AutoModelForSpeechSeq2Seq if whisper else transformers.AutoModel
        model = kind.from_config(config, attn_implementation="eager").eval()
        onnx_export_from_model(
            model, folder, task="automatic-speech-recognition" if whisper else "feature-extraction", do_validation=False
        )
        name = "encoder_model" if whisper else "model"
        # MatMul alone: quantizing convolutions fails on wav2vec's positional one.
        settings = AutoQuantizationConfig.avx2(is_static=False, operators_to_quantize=["MatMul"])
        ORTQuantizer.from_pretrained(folder, f"{name}.onnx").quantize(settings, folder)
        file = Path(folder, f"{name}_quantized.onnx").read_bytes()
    session = open_session(file, threads)
    if not whisper:
        return lambda samples: session.run(None, {"input_values": samples[None]}), len(file)
    mel = transformers.WhisperFeatureExtractor(config.num_mel_bins)  # the stock graph takes 30 s, always
    return lambda samples: session.run(None, dict(mel(samples, sampling_rate=RATE, return_tensors="np"))), len(file)
