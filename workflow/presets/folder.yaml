# Your own recordings in data/raw/folder/WORD/. These values suit as few as six words.
extends: grid
corpora: [folder]
methods: [protonet, protocat, protocat-robust]
ways: 2
episodes: 1000
audio: {model: openai/whisper-tiny}
pretrain: {epochs: 40}
meta: {epochs: 8, ways: 2}
sweep: {shots: [1, 2], ways: [2]}
