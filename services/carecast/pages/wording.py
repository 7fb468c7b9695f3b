"""Numbers, dates and names as people say them."""

import re
from datetime import date, datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

_CAPITALS = {"gp": "GP", "picu": "PICU", "cto": "CTO", "ed": "ED", "eip": "EIP", "cmht": "CMHT"}


class Frequency(NamedTuple):
    """A risk as a count of people."""

    affected: int
    out_of: int

    def __str__(self) -> str:
        if self.affected == 0:
            return f"fewer than 1 in {self.out_of}"
        if self.affected == self.out_of:
            return f"more than {self.out_of - 1} in {self.out_of}"
        return f"about {self.affected} in {self.out_of}"


def frequencies(*risks: float) -> list[Frequency]:
    """Risks out of the same number, so that they compare: 10 if that is fair to each, else 100."""
    tenths = [round(10 * risk) for risk in risks]
    fair = all(
        abs(count / 10 - risk) <= risk / 8 for count, risk in zip(tenths, risks, strict=True)
    )
    out_of = 10 if fair and len(set(tenths)) == len(tenths) else 100
    return [Frequency(round(out_of * risk), out_of) for risk in risks]


def risk_percent(risk: float) -> str:
    """No model is certain, so never 0% or 100%."""
    return "<1%" if risk < 0.005 else ">99%" if risk >= 0.995 else f"{risk:.0%}"


def amount(value: float) -> str:
    """About three significant figures, with no trailing zeros."""
    digits = sum(abs(value) < limit for limit in (100, 1))
    return f"{round(value, digits):z,.10g}".replace("-", "−")


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def plain(code: str | None) -> str:
    """`general_adult` as `General adult`."""
    return capital(" ".join(_CAPITALS.get(word, word) for word in (code or "").split("_")))


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def sentence(message: str) -> str:
    return capital(message) + ("" if message.endswith((".", "?", "!")) else ".")


def one_line(text: str) -> str:
    """A dot stands for a line end that no punctuation has marked."""
    return " ".join(re.sub(r"(?<=[^\s.!?:;,])\s*\n", " · ", text.strip()).split())


def day(when: date | str, zone: ZoneInfo) -> str:
    local = _local(when, zone)
    return f"{local.day} {local:%b %Y}"


def moment(when: datetime, zone: ZoneInfo) -> str:
    """With the time of day, unless the record gave only a date."""
    local = when.astimezone(zone)
    return day(local, zone) + ("" if local.microsecond == 999_999 else f", {local:%H:%M}")


def age(born: datetime, on: datetime, zone: ZoneInfo) -> int:
    first, last = born.astimezone(zone), on.astimezone(zone)
    return last.year - first.year - ((last.month, last.day) < (first.month, first.day))


def _local(when: date | str, zone: ZoneInfo) -> date:
    parsed = datetime.fromisoformat(when) if isinstance(when, str) else when
    return parsed.astimezone(zone) if isinstance(parsed, datetime) and parsed.tzinfo else parsed
