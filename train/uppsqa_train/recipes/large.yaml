# The most accurate recipe. Its encoders are frozen, so they run only once.
model:
  encoders:
    - {source: facebook/wav2vec2-base-960h, layers: 3, frozen: true}
    - {source: openai/whisper-small, layers: 4, frozen: true}
  semantic_layer: null
  head_pool: 8
  lstm: 128
  dropout: 0.3
epochs: 8
batch: 32
head_rate: 4.0e-4
