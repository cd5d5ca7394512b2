# The paper's experiment on both corpora. What is not set here defaults to the paper's value.
corpora: [lrw, lrw1000]
trainable: all
video: {backend: lstm}
audio: {backend: gru}
meta:
  epochs: 50
  batch: 1
  micro_batch: 1
  rate: 1.0e-5
  head_rate: 1.0e-4
  floor: 0.5  # both rates end at 5e-6
  # Two departures from the release, which the `-released` rows undo. docs/methods.md says why.
  head_decay: spare-attention
  base_start: evaluation
overrides:
  protocat-plus: {schedule: steps}
  protocat-released: {head_decay: second-optimiser, base_start: training}
  protocat-plus-released: {head_decay: second-optimiser, base_start: training, schedule: steps}
  protocat-robust: {epochs: 2, head_rate: 0.04, schedule_step: step, floor: 0.01, shared_floor: false, weight_decay: 0}
  maml: {rate: 5.0e-4, head_rate: 5.0e-4, floor: 0.002}
  bootstrapped-maml: {rate: 5.0e-4, head_rate: 5.0e-4, floor: 0.002}
threads: 8
gpus: 1
memory_mb: 32000
