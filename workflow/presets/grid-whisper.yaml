# GRID at its best: Whisper hears the sound, and has taught the lips. These are not the paper's rows.
extends: grid
methods: [protocat-robust]
audio: {model: openai/whisper-tiny, options: {padded: true}, hub_steps: 0, hub_width: 0, add_backend: true}
video: {model: lips, options: {averaged: true}, add_backend: true}
pretrain: {epochs: 8}
