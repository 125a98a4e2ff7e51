# The default model's teacher: large, for ratings with four copies of each clip. See docs/default-model.md.
base: large
model: {summary: 256}
epochs: 2
