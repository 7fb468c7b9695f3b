"""Settings shared by every process, read from `CARECAST_*` environment variables."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import Field, SecretStr, ValidationInfo, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

if TYPE_CHECKING:
    from carecast_store.database import Database
    from carecast_store.reading import ReadOptions

_SCHEMES = {
    "redis_url": ("redis", "rediss"),
    "public_url": ("https", "http"),
    "webhook_url": ("https", "http"),
    "smtp_url": ("smtp", "smtps"),
}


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
    deploy_min_events: int = 50
    deploy_min_auc: float = 0.6
    deploy_min_slope: float = 0.7
    deploy_max_slope: float = 1.3
    public_url: str = "http://127.0.0.1:8000"
    webhook_url: SecretStr | None = None
    webhook_secret: SecretStr | None = None
    smtp_url: SecretStr | None = None
    digest_from: str | None = None
    digest_to: str | None = None
    digest_minutes: float = Field(default=60, gt=0)

    def database(self) -> "Database":
        # Imported here: commands that need no database read these settings too.
        from carecast_store.database import Database

        url = self.database_url
        return Database(self.home, url.get_secret_value() if url else None)

    def read_options(
        self,
        format: str | None = None,
        table: str | None = None,
        mapping: Path | None = None,
        month_first: bool = False,
    ) -> "ReadOptions":
        """One load's choices, with these settings filling in the rest."""
        from carecast_store.reading import ReadOptions

        return ReadOptions(
            format=format and format.lower(),
            table=table and table.lower(),
            timezone=self.timezone,
            day_first=self.day_first and not month_first,
            mapping=mapping or self.mapping,
        )

    @property
    def channels(self) -> dict[str, float]:
        """The ways in which new alerts are announced, and the seconds between their sendings."""
        return {
            **({"webhook": 0.0} if self.webhook_url else {}),
            **({"email": self.digest_minutes * 60} if self.smtp_url else {}),
        }

    @model_validator(mode="after")
    def _channels_are_complete(self) -> Self:
        if self.webhook_url and not self.webhook_secret:
            raise ValueError("CARECAST_WEBHOOK_URL needs CARECAST_WEBHOOK_SECRET")
        if self.smtp_url and not (self.digest_from and self.digest_to):
            raise ValueError("CARECAST_SMTP_URL needs CARECAST_DIGEST_FROM and CARECAST_DIGEST_TO")
        return self

    @field_validator(*_SCHEMES)
    @classmethod
    def _whole_address(cls, value: SecretStr | str | None, field: ValidationInfo) -> object:
        """Celery would take a bare host for an AMQP server's, and try it for ever."""
        if value is None:
            return None
        schemes = _SCHEMES[str(field.field_name)]
        with suppress(ValueError):
            url = urlsplit(value if isinstance(value, str) else value.get_secret_value())
            if url.scheme in schemes and url.hostname and url.port != 0:
                return value
        raise ValueError(
            f"must be an address that begins {':// or '.join(schemes)}://, with any signs in its "
            "password percent-encoded"
        )

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (ZoneInfoNotFoundError, ValueError):
            raise ValueError("must be an IANA zone name, such as Europe/London") from None
        return name
