"""What is particular to mentions of drugs: their doses, and whether a bare name means use."""

from bisect import bisect_left

from carecast_nlp import doses
from carecast_nlp.layout import Note
from carecast_nlp.mention import Mention
from carecast_nlp.targets import Target

DEPOT = "depot_injection"
_IN_USE = frozenset({"IN_USE", "LISTED"})
_DEFINITE = ("the ", "his ", "her ", "their ", "my ")
_PROSE_WORDS = 4  # a sentence with this many words besides its mentions is no mere list


class Drugs:
    """Takes the drug mentions of one note, in order."""

    def __init__(self, note: Note, targets: list[Target]) -> None:
        self._note = note
        self._plain = doses.in_figures(note.plain)
        self._starts = [
            start
            for _, _, start, _, sense in targets
            if sense.type == "DRUG" and sense.concepts[0][0] != DEPOT
        ]
        self._starts.append(len(note.plain) + doses.REACH)  # so that one always follows
        self._read_to = 0
        # Mentions with no dose and no telling cue, and whether nothing at all suggests use.
        self._bare: dict[int, bool] = {}
        # For each drug, the mentions whose dose a later change would replace.
        self._dosed: dict[str, list[int]] = {}

    def add(
        self,
        mention: Mention,
        categories: frozenset[str],
        sentence: tuple[int, int],
        group: list[Target],
        mentions: list[Mention],
    ) -> None:
        """Append the mention to `mentions`, once for each of its distinct doses."""
        note = self._note
        floor = max(self._read_to, note.starts[sentence[0]] + 1)
        start, end = mention.start, mention.end
        # A drug's dose comes before the next drug, and not far from its name.
        ceiling = min(end + doses.REACH, self._starts[bisect_left(self._starts, end)])
        regimen = doses.read(note.text, self._plain, start, end, floor, ceiling)
        self._read_to = regimen.end
        if regimen.doses[0] == doses.NO_DOSE:
            if categories <= _IN_USE:
                self._bare[len(mentions)] = not categories and self._in_prose(
                    mention, sentence, group
                )
            mentions.append(mention)
            return
        is_current = "currently" in self._plain[end : regimen.end]
        if "LATER_DOSE" in categories and mention.present and not is_current:
            mentions.append(mention)
            mention = mention._replace(present=False, modifiers=("hypothetical",))
        elif regimen.begun and mention.modifiers == ("hypothetical",):
            mention = mention._replace(present=True, modifiers=())
        if mention.present:
            if regimen.changed:
                self._replace_doses(mention.concept, regimen.doses, mentions)
            # A list of medicines says what was being taken, whatever the plan below it.
            if "LISTED" not in categories:
                numbers = range(len(mentions), len(mentions) + len(regimen.doses))
                self._dosed.setdefault(mention.concept, []).extend(numbers)
        for dose in regimen.doses:
            mentions.append(Mention._make(mention[:7] + dose + mention[10:]))

    def _replace_doses(self, drug: str, new: list[doses.Dose], mentions: list[Mention]) -> None:
        amounts = {dose.dose for dose in new}
        for number in self._dosed.pop(drug, ()):
            old = mentions[number]
            dose = doses.Dose(old.dose, old.unit, old.frequency)
            if old.dose not in {None, *amounts} and not doses.outlasts(dose, new):
                mentions[number] = old._replace(present=False, modifiers=("historical",))

    def settle(self, mentions: list[Mention]) -> None:
        """Let each bare name follow what the rest of the note says of that drug."""
        if not self._bare:
            return
        names = {mentions[number].concept for number in self._bare}
        elsewhere: dict[str, tuple[str, ...]] = {}
        for number, mention in enumerate(mentions):
            if mention.concept not in names or number in self._bare:
                continue
            if "other_person" in mention.modifiers or "negated" in mention.modifiers:
                continue
            if mention.present or mention.concept not in elsewhere:
                elsewhere[mention.concept] = mention.modifiers
        for number, unexplained in self._bare.items():
            if not unexplained:
                elsewhere.setdefault(mentions[number].concept, ())
        for number in self._bare:
            if modifiers := elsewhere.get(mentions[number].concept, ("uncertain",)):
                mentions[number] = mentions[number]._replace(present=False, modifiers=modifiers)

    def _in_prose(self, mention: Mention, sentence: tuple[int, int], group: list[Target]) -> bool:
        if self._note.plain.endswith(_DEFINITE, 0, mention.start):
            return False
        if any(target[4].type == "ADHERENCE" for target in group):
            return False
        named = sum(after - first for first, after, *_ in group)
        return sum(map(str.isalpha, self._note.words(*sentence))) - named >= _PROSE_WORDS
