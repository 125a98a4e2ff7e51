# The paper's model, fine-tuned. It wants a GPU; set model.encoders.N.frozen=true to train only the head.
model:
  encoders:
    - {source: facebook/wav2vec2-base, dropout: 0.1}
    - {source: microsoft/wavlm-base-plus, dropout: 0.1}
epochs: 30
patience: 6
batch: 8
crop: false
encoder_rate: 1.0e-5
head_rate: 5.0e-4
