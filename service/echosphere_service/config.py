"""How a server process is set up. Each field is also an environment variable, `ECHOSPHERE_*`."""

import ipaddress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, SecretStr, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from echosphere_client.errors import Misconfigured
from echosphere_service.storage.streams import Capacity

_ApiKey = Annotated[SecretStr, Field(min_length=16)]


class Config(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="ECHOSPHERE_", env_ignore_empty=True, hide_input_in_errors=True, frozen=True
    )

    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65_535)
    data_dir: Path = Path("echosphere-data")
    redis: SecretStr | None = None
    load: dict[str, Path] = {}

    api_key: _ApiKey | None = None
    read_key: _ApiKey | None = None
    allowed_hosts: Annotated[list[str], NoDecode] = []

    max_models: int = Field(default=64, ge=1)
    max_live_tracks: int = Field(default=50_000, ge=1)
    max_event_streams: int = Field(default=128, ge=1)
    max_backlog: int = Field(default=Capacity.backlog, ge=1)
    max_backlog_bytes: int = Field(default=Capacity.backlog_bytes, ge=1)
    decision_bytes: int = Field(default=Capacity.decision_bytes, ge=1)
    dead_letter_bytes: int = Field(default=Capacity.dead_letter_bytes, ge=1)
    recent_bytes: int = Field(default=Capacity.recent_bytes, ge=1 << 16)
    takeover_seconds: float = Field(default=5.0, ge=0.2)
    snapshot_every: int = Field(default=500, ge=1)
    history_updates: int = Field(default=5_000, ge=1)
    history_bytes: int = Field(default=64 << 20, ge=1)
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @classmethod
    def checked(cls, **values: Any) -> Self:
        """From the values that are not None, and then the environment."""
        try:
            return cls(**{name: value for name, value in values.items() if value is not None})
        except ValidationError as error:
            fault = error.errors()[0]
            where = "".join(f"{part}: " for part in fault["loc"][:1])
            raise Misconfigured(where + fault["msg"].removeprefix("Value error, ")) from None

    @field_validator("allowed_hosts", mode="before")
    @classmethod
    def _split(cls, hosts: Any) -> Any:
        return [host.strip() for host in hosts.split(",")] if isinstance(hosts, str) else hosts

    @field_validator("port", mode="before")
    @classmethod
    def _own_port(cls, port: Any) -> Any:
        # Kubernetes sets ECHOSPHERE_PORT in every pod beside a Service named echosphere.
        return cls.model_fields["port"].default if str(port).startswith("tcp://") else port

    @model_validator(mode="after")
    def _guarded(self) -> Self:
        if self.api_key is None and (self.read_key is not None or not self.local):
            reason = "a read key" if self.local else f"listening on {self.host!r}"
            raise ValueError(f"{reason} needs ECHOSPHERE_API_KEY, of 16 characters or more")
        return self

    @property
    def local(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    @property
    def capacity(self) -> Capacity:
        return Capacity(
            self.max_backlog,
            self.max_backlog_bytes,
            self.decision_bytes,
            self.dead_letter_bytes,
            self.recent_bytes,
        )
