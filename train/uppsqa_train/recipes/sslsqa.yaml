# A baseline: SSL-MOS. One branch, a linear layer and a mean over time, trained on single clips.
base: large
model: {acoustic: false, processor: 0, lstm: 0, hidden: 0}
preference_loss: false
head_rate: 1.0e-2
