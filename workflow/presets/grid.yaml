# Real faces and voices on two cores: small encoders, frozen after pre-training.
corpora: [grid]
queries: 8
fewest_queries: 1
video: {widths: [24, 48, 96], blocks: 1, backend: lstm, hidden: 64, layers: 1, dropout: 0.1, downscale: 4, level: true, augment: true, init: torch}
audio: {widths: [64, 64, 128], blocks: 1, backend: gru, hidden: 64, layers: 1, dropout: 0.1, stem: logmel, init: torch}
pretrain:
  epochs: 20
  batch: 32
  rate: 8.0e-3
  head_rate: 8.0e-3
  schedule: one-cycle
  schedule_step: step
  shared_floor: false
  optimiser: adamw
  weight_decay: 0.05
  loss: frames
  label_smoothing: 0.1
  select_by: base-and-novel
meta:
  epochs: 4
  episodes: 100
  validation_episodes: 100
  batch: 1
  rate: 1.0e-4
  head_rate: 2.0e-3
  schedule_step: step
  floor: 0.05
  shared_floor: false
  head_decay: plain
  base_start: evaluation
tuning: 5
calibration_episodes: 300
sweep: {episodes: 300}
robustness: {episodes: 400}
overrides:
  protocat-released: &release {schedule_step: epoch, shared_floor: true, head_decay: second-optimiser, base_start: training}
  protocat-plus-released: *release
  protocat-robust: {epochs: 2, episodes: 200, queries: 8, head_rate: 0.04, floor: 0.01, weight_decay: 0}
