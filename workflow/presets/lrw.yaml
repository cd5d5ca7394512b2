# The paper's experiment on LRW alone.
extends: paper
corpora: [lrw]
