# The paper's experiment on LRW-1000 alone.
extends: paper
corpora: [lrw1000]
