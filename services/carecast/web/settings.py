"""The HTTP service's own settings, read from `CARECAST_*` environment variables."""

from typing import Self
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, model_validator
from pydantic_settings import BaseSettings

from carecast_workers.settings import Settings

LOOPBACK = ("127.0.0.1", "::1", "localhost")


class WebSettings(BaseSettings):
    model_config = Settings.model_config

    max_batch_megabytes: float = Field(default=256, gt=0)
    max_batch_rows: int = Field(default=10_000_000, gt=0)
    max_waiting_runs: int = Field(default=20, gt=0)
    research_columns: str = ""
    requests_per_minute: int = Field(default=12_000, gt=0)
    session_hours: float = Field(default=12, gt=0)
    session_idle_minutes: float = Field(default=30, ge=2)
    metrics_token: SecretStr | None = Field(default=None, min_length=20)
    password_sign_in: bool = True
    oidc_issuer: str | None = None
    oidc_client_id: str | None = None
    oidc_client_secret: SecretStr | None = None
    oidc_name_claim: str = "email"

    @property
    def max_batch_bytes(self) -> int:
        return int(self.max_batch_megabytes * 2**20)

    @model_validator(mode="after")
    def _provider_is_usable(self) -> Self:
        if bool(self.oidc_issuer) != bool(self.oidc_client_id):
            raise ValueError("set both CARECAST_OIDC_ISSUER and CARECAST_OIDC_CLIENT_ID")
        if self.oidc_issuer:
            issuer = urlsplit(self.oidc_issuer)
            if issuer.scheme != "https" and issuer.hostname not in LOOPBACK:
                raise ValueError("CARECAST_OIDC_ISSUER must begin https://")
        return self
