# A baseline: UTP*. One branch, a BiLSTM and a linear layer, trained on pairs.
base: large
model: {acoustic: false, processor: 0, hidden: 0}
head_rate: 1.5e-3
