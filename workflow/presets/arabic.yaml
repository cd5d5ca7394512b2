# Many voices and no picture, on two cores: Whisper, frozen. The sizes are for back ends and `model: resnet`.
extends: grid
corpora: [arabic]
queries: 15
episodes: 1000
audio: {model: openai/whisper-tiny, widths: [64, 96], hidden: 48}
pretrain: {epochs: 12}
meta: {validation_episodes: 50}
tuning: 3
calibration_episodes: 200
sweep: {episodes: 200}
robustness: {episodes: 200}
