"""Settings shared by every process, read from `CARECAST_*` environment variables."""

from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import Field, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="CARECAST_", env_ignore_empty=True, hide_input_in_errors=True
    )

    home: Path = Field(default_factory=lambda: Path.home() / ".carecast")
    database_url: SecretStr | None = None
    redis_url: SecretStr | None = None
    timezone: str = "Europe/London"
    day_first: bool = True
    mapping: Path | None = None
    lexicon: Path | None = None
    lease_seconds: float = Field(default=60, gt=0)
    alert_recent_days: int = Field(default=30, ge=0)

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (ZoneInfoNotFoundError, ValueError):
            raise ValueError("must be an IANA zone name, such as Europe/London") from None
        return name
