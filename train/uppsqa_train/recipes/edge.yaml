# The default model. The bundled weights were trained on copies, with --teacher and --ladders; see docs/default-model.md.
model:
  encoders:
    - {source: openai/whisper-tiny, layers: 2, pool: 2, details: true, feed: 1024, ceiling: 2.5}
  head_pool: 2
  bottleneck: 128
  lstm: 64
  summary: 96
  preprocessing: {trim: 0.0005, margin_seconds: 0.12}
epochs: 9
settling: 4
batch: 20
single_batch: 12
ladder_batch: 7
ladder_weight: 2.5
twins: 6
twin_weight: 60
order_weight: 3
harmed: 5
muon: true
encoder_rate: 4.0e-4
head_rate: 1.0e-3
weight_decay: 0.05
augment: 0.3
average: 0.998
feature_hint_weight: 2
state_hint_weight: 3
