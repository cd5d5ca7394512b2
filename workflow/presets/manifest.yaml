# Your own corpus, listed in data/raw/manifest/clips.csv. These values suit as few as six words.
extends: folder
corpora: [manifest]
audio: {model: resnet}
