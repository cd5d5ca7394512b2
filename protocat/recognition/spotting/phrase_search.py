"""Spotting with a model that hears phrases of any length.

The stream is embedded a little at a time, and every take is aligned with it. That is rough, as the
encoder hears the words around a phrase too. So where a take fits, that stretch is cut out and
judged by itself, as `predict` would judge it.
"""

from collections.abc import Iterator

from protocat.methods.dtw import likeness_of_halves
from protocat.recognition.bundle import Embedded
from protocat.recognition.classifier import Classifier
from protocat.recognition.spotting.candidates import Candidate, Classifiers, candidate
from protocat.recognition.spotting.follower import Follower, Match
from protocat.recognition.spotting.tape import Tape
from protocat.recognition.spotting.voicing import Voicing

# In frames.
STRIDE, WINDOW = 5, 25  # the encoder hears the latest window after each stride
HANGOVER = 10  # for which it goes on listening after a voice
MARGIN = 4  # around a stretch that is judged; more would take in the words beside it
DISTINCT = 14  # a shorter stretch of running speech may be like a take by chance

# In log-odds, chosen on the recordings of `benchmarks.spotting --part val`.
DOUBT, DOUBT_OF_LIPS_ALONE = 0.3, 1.3
DOUBT_A_FRAME = 0.6  # for each that a stretch of running speech lacks of DISTINCT
TRUST_ALONE = 1.5  # in a phrase of that length, which is heard between two pauses
DOUBT_OF_GAP = 30.0  # times the gap in cosine between a phrase's two halves, beyond USUAL_GAP
USUAL_GAP = 0.2


class PhraseSearch:
    stride, tail = STRIDE, 2 * STRIDE

    def __init__(self, classifiers: Classifiers) -> None:
        self.classifiers, self.voicing = classifiers, Voicing(STRIDE)
        self.followers: dict[str, Follower] = {}

    def scan(self, tape: Tape, times: range) -> Iterator[tuple[int, list[Candidate]]]:
        for now in times:
            window = tape.part(now - WINDOW, now)
            self.voicing.listen(window.audio, now)
            present = {"audio": now - self.voicing.last <= HANGOVER, "video": window.seen.all()}
            found = []
            for stream in window.streams:
                if follower := self.follower(stream):
                    if present[stream]:
                        follower.follow(window, now)
                    for match in follower.settled(now):
                        for stretch in filter(None, [match, follower.from_onset(match)]):
                            found += self.judged(stretch, follower, tape, now)
            yield now, found

    def follower(self, stream: str) -> Follower | None:
        """For the words that are enrolled now."""
        if (classifier := self.classifiers((stream,))) is None:
            return None
        scorer = classifier.scorers[0][0]
        if stream not in self.followers or self.followers[stream].scorer is not scorer:
            self.followers[stream] = Follower(scorer)
        return self.followers[stream]

    def judged(self, match: Match, follower: Follower, tape: Tape, now: int) -> list[Candidate]:
        """Lips that move with no voice are read alone."""
        _, start, end, length = match
        clip = tape.part(start - MARGIN, min(end + MARGIN, now))
        present = {"audio": self.voicing.last > start, "video": clip.seen.all()}
        if (classifier := self.classifiers(tuple(s for s in clip.streams if present[s]))) is None:
            return []
        doubt = DOUBT_OF_LIPS_ALONE if classifier.modality == "video" else DOUBT
        lacking = max(DISTINCT - min(end - start, length), 0)
        embedded, is_alone = classifier.embed([clip]), follower.is_alone(match)
        if follower.stream == "audio" and self.voicing.precedes(start):
            is_alone = False  # the follower has taken a few unstressed words for a pause
        (probabilities,) = classifier.judge(embedded)
        if is_alone and present["audio"]:
            doubt -= max(TRUST_ALONE - DOUBT_A_FRAME / 2 * lacking, 0)
        else:
            word = classifier.words[probabilities.argmax()]
            doubt += doubt_of_halves(classifier, embedded[0], word)
        if not is_alone:
            doubt += DOUBT_A_FRAME * lacking
        return [candidate(classifier, probabilities, start, min(end, tape.stop), doubt)]

    def is_settled(self, found: Candidate, now: int) -> bool:
        """The sound, where it was used, tells better than the lips whether the speech goes on."""
        follower = self.followers.get("video" if found.classifier.modality == "video" else "audio")
        return follower is None or not follower.awaits_longer(found, now)


def doubt_of_halves(classifier: Classifier, query: Embedded, word: str) -> float:
    """Running speech is full of half a phrase, which may fit well enough to carry the whole."""
    scorer = classifier.scorers[0][0]
    if word not in scorer.enrolled:  # it has no take in these streams
        return 0.0
    stream = "audio" if "audio" in query and query.get("share", 1.0) >= 0.5 else "video"
    takes = scorer.support[stream][scorer.labels == scorer.enrolled.index(word)]
    first, second = likeness_of_halves(query[stream][0].cpu(), takes).tolist()
    return DOUBT_OF_GAP * max(abs(first - second) - USUAL_GAP, 0)
