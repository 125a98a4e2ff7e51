# The default model. The bundled weights were trained with --teacher and --ladders; see docs/default-model.md.
model:
  encoders:
    - {source: openai/whisper-tiny, layers: 2, pool: 2}
  head_pool: 2
  lstm: 64
  dropout: 0.05
  preprocessing: {trim: 0.003}
epochs: 48
evaluate_every: 4
batch: 24
ladder_batch: 8
muon: true
encoder_rate: 4.0e-4
head_rate: 1.0e-3
weight_decay: 0.05
augment: 0.3
average: 0.997
feature_hint_weight: 2
state_hint_weight: 3
