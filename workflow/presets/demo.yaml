# Synthetic clips and tiny models: every step of the pipeline, in minutes and with no network.
extends: grid
corpora: [demo]
queries: 5
episodes: 500
calibration_episodes: 200
video: {widths: [16, 32], hidden: 24, level: false, augment: false}  # its light never changes
audio: {widths: [32, 32], hidden: 24}
meta: {epochs: 5, episodes: 40, validation_episodes: 40, queries: 4, head_rate: 3.0e-3}
tuning: 3
overrides:
  maml: {epochs: 3}
  bootstrapped-maml: {epochs: 3}
method_options:  # such narrow embeddings need slower inner steps than three trials can find
  maml: {temperature: 16}
  bootstrapped-maml: {temperature: 16}
gpus: 0  # such small jobs finish sooner side by side than in a queue for one GPU
sweep: {episodes: 100}
robustness: {episodes: 100}
