"""A connection that runs the scripts in `lua/`."""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from echosphere_client.errors import ModelNotFound
from echosphere_client.keys import Keys
from echosphere_client.redis_link import RedisLink, Script, lua
from echosphere_service.storage.models import StoredModel

_GONE = -1


@cache
def script(*names: str, when_full: bool) -> Script:
    """Scripts that drain the backlog must run `when_full`, or a full Redis would stay full."""
    folder = files(__package__) / "lua"
    parts = [(folder / f"{name}.lua").read_text("utf-8") for name in ("prelude", *names)]
    return Script(
        "\n".join([f"#!lua{' flags=allow-oom' if when_full else ''}", lua("shared"), *parts])
    )


class ScriptedLink(RedisLink):
    def on(self, key: str, command: str, *arguments: Any) -> Any:
        return self.call(key, command, key, *arguments)

    def run_on(
        self,
        model: StoredModel,
        name: str,
        parts: Sequence[str],
        *arguments: Any,
        when_full: bool = True,
    ) -> Any:
        """Run the script with this name, or those joined by `+`, on some of a model's keys."""
        keys = map(Keys(model.name).__getitem__, ("model", *parts))
        source = script(*name.split("+"), when_full=when_full)
        reply = self.run(source, list(keys), [model.incarnation, *arguments])
        if reply == _GONE:
            raise ModelNotFound.named(model.name)
        return reply
