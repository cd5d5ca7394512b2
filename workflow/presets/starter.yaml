# The model that `protocat new` gives: a small network on frozen Whisper, for time warping.
extends: arabic
corpora: [starter]
methods: [dtw]
trainable: backend
fewest_queries: 1
episodes: 200
audio:
  hub_layers: [2, 3, 4]
  hub_steps: 0
  hub_width: 0
  options: {padded: true}
  add_backend: true
  backend: mlp
  hidden: 64
  dropout: 0
pretrain: {epochs: 0}
meta: {epochs: 5, episodes: 250, ways: 32, queries: 2, rate: 7.0e-4, head_rate: 0.02, schedule: one-cycle, optimiser: adamw, weight_decay: 0.05}
tuning: 0
calibration_episodes: 100
sweep: {episodes: 50}
robustness: {episodes: 50}
