# Adapts a checkpoint, by default the bundled one, to your own ratings.
epochs: 12
patience: 4
encoder_rate: 5.0e-5
head_rate: 3.0e-4
augment: 0.3
average: 0.95
