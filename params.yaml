# The settings that people change most. An empty value keeps the preset's.
# docs/settings.md lists the rest, any of which may be added here.

preset: demo  # demo, grid, grid-whisper, arabic, lrw, lrw1000, paper (both), folder, manifest or starter
methods:      # for example [protonet, protocat]
ways:         # new words in a test episode
shots: 1      # clips of each new word
episodes:
seed: 0
split: 0      # 0 is the published or default class split
repeats: 1    # further seeds and splits, for a mean and a spread
trainable:    # head, backend or all
crop: 1.0     # the mouth crop's width, as a multiple of the usual one
data_version: 1  # raise this when the raw data has changed
