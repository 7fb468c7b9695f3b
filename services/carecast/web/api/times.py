"""Times are given in the trust's zone, so that their date is the one that its staff would say."""

from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from carecast_workers.service import Service


def in_zone(service: Service, answer: Any) -> Any:
    zone = ZoneInfo(service.settings.timezone)

    def local(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: local(item) for key, item in value.items()}
        if isinstance(value, list):
            return [local(item) for item in value]
        return value.astimezone(zone) if isinstance(value, datetime) else value

    return local(answer)
