# The default model's teacher: large, for ratings with two copies of each clip. See docs/default-model.md.
base: large
model: {summary: 256}
epochs: 4
