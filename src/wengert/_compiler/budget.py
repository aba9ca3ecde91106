"""Whether compiling pays. Times are estimated from counts, so that every run decides alike."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from wengert._compiler.replay.recording import Recording
    from wengert._compiler.segments import Start

# What compiling may cost beyond all that it saves: so many seconds, and this share of eager time.
ALLOWANCE = 0.5
SHARE = 0.3
# So many recordings are made, and the first to fit is built, whatever that costs.
FREE_RECORDINGS = 3
MISSES_TO_RECORD = 4  # in a loop that `wengert run --compile` has found
STEP = 2e-6  # the seconds of one operation in the interpreter

# By a word in the cause of the recordings that do not pay.
CURES = {
    "shape": "Pad the inputs to a few sizes, or compile only the part whose shapes stay the same",
    "branch": "Compile the part between the branches, or select with `where` instead of `if`",
    "": "Pass what keeps changing as a tensor, or compile only the part that does not use it",
}
TOO_SCATTERED = (
    "it runs too much Python between too little native code",
    "Compile only the part that computes with tensors",
)


class Costs(NamedTuple):
    """Those of one segment, in seconds."""

    eager: float
    record: float
    build: float
    guards: float
    native: float

    @classmethod
    def estimate(cls, ops: int, nbytes: int, steps: int, guards: int, looped: int) -> Costs:
        """From its tensor ops, the bytes that they make, its Python operations, its guards, and
        the ops that its loops would run eagerly."""
        memory = nbytes * 2e-10
        eager = (ops + looped) * 2.5e-6 + memory + steps * 2e-8
        record = 1e-3 + ops * 2e-5 + 3 * memory + steps * STEP + guards * 2e-5
        build = (1.2e-2 + ops * 6e-5 + min(ops, 250) * 3e-4) * bool(ops)
        return cls(eager, record, build, 2e-6 + guards * 4e-8, ops * 1e-7 + memory / 2)

    @property
    def gain(self) -> float:
        """What a replay adds to the budget."""
        return self.eager * (1 + SHARE) - self.guards - self.native


class Budget:
    def __init__(self, is_unlimited: bool = False) -> None:
        self._is_unlimited = is_unlimited
        self.seconds = ALLOWANCE  # that compiling may still lose
        self._before, self._is_falling = ALLOWANCE, False
        self._eager_seconds = 0.0  # of the longest call that was recorded

    def note_recording(self, starts: list[Start]) -> None:
        """The call has gone through these starts, and the last has a new recording."""
        costs = [each.kept[0].costs for each in dict.fromkeys(starts) if each.kept]
        self.seconds -= sum(each.costs.record for each in starts[-1].kept[:1])
        self._eager_seconds = max(self._eager_seconds, sum(each.eager for each in costs))

    def credit(self, start: Start) -> None:
        """Replays are only counted as they happen. All are of the recording used last."""
        if start.kept and (count := start.replays - start.credited):
            recording = start.kept[0]
            recording.replays, recording.wasted_runs = recording.replays + count, 0
            self.seconds += count * recording.costs.gain
        start.credited = start.replays

    def settle(self, starts: list[Start], has_replayed: bool) -> None:
        """A call has ended, which went through these starts."""
        self.seconds += 0 if has_replayed else SHARE * self._eager_seconds
        for start in dict.fromkeys(starts):
            self.credit(start)
        self._is_falling, self._before = has_replayed and self.seconds < self._before, self.seconds

    def is_losing(self, is_interpreted: bool) -> bool:
        """Whether a call with graph breaks is better run eagerly from now on."""
        return self.seconds < 0 and (self._is_falling or is_interpreted) and not self._is_unlimited

    def may_record(self, start: Start) -> bool:
        if start.has_too_many():
            return False
        if self._is_unlimited or (start.recordings < FREE_RECORDINGS and not start.refusals):
            return True
        return self.seconds > sum(each.costs.record + each.costs.build for each in start.kept[:1])

    def may_build(self, start: Start, recording: Recording) -> bool:
        is_free = _is_first_build(start) and start.recordings <= FREE_RECORDINGS
        return self._is_unlimited or is_free or self.seconds > recording.costs.build


class LoopBudget(Budget):
    """Nobody asked for this very loop to be compiled, so a rare path must also earn its turn."""

    def may_record(self, start: Start) -> bool:
        is_due = start.misses > MISSES_TO_RECORD or not any(each.replays for each in start.kept)
        return is_due and super().may_record(start)

    def may_build(self, start: Start, recording: Recording) -> bool:
        recording.eager_calls += 1
        is_due = 4 * recording.eager_calls * self._eager_seconds > recording.costs.build
        return (is_due or _is_first_build(start)) and super().may_build(start, recording)


def _is_first_build(start: Start) -> bool:
    return not any(each.may_build for each in start.kept)
