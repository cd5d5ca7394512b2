"""GRID's vocabulary. A sentence has one word of each kind, such as "bin blue at f two now"."""

LETTERS = list("abcdefghijklmnopqrstuvxyz")
WORDS = sorted(
    "bin lay place set blue green red white at by in with again now please soon "
    "zero one two three four five six seven eight nine".split()
    + LETTERS
)
