"""InternLM's ckpt settings."""

from __future__ import annotations

import dataclasses
import difflib
from collections.abc import Mapping
from typing import Any

from . import _randomness
from ._errors import Error

_KEYS = (
    "enable_save_ckpt", "save_ckpt_folder", "checkpoint_every", "oss_snapshot_freq", "snapshot_ckpt_folder",
    "async_upload", "async_upload_tmp_folder", "stop_file_path", "auto_resume", "load_ckpt_info",
    "load_ckpt_folder", "load_model_only_folder", "load_optimizer", "load_given_ckpt", "is_old_api",
)  # fmt: skip
_CONTENTS = ("model", "optimizer", "sampler", "scheduler", "all")
_OWN_TYPES = ("internlm", "internevo", "normal", "rankyard")


@dataclasses.dataclass(frozen=True)
class Start:
    """What resume() loads."""

    from_newest: bool = True
    path: str | None = None  # if there is no newest, or that is not wanted
    content: frozenset[str] = frozenset({"all"})

    def is_model_only(self) -> bool:
        return self.content == {"model"}

    def entries(self, state: Mapping[str, Any]) -> list[str] | None:
        """Returns None for all. Entries that InternLM has no word for go with the step."""
        if "all" in self.content:
            return None
        if not self.content & state.keys():
            raise Error(f"the settings load {' and '.join(sorted(self.content))}, but the state has no such entry")
        if self.is_model_only():
            return ["model"]
        return [*(name for name in state if name in self.content or name not in _CONTENTS), _randomness.ENTRY]


def _given(settings: Any, keys: tuple[str, ...], what: str) -> dict[str, Any]:
    if not isinstance(settings, Mapping):
        raise Error(f"{what} is a dict, not {settings!r:.80}")
    for key in settings.keys() - keys:
        close = difflib.get_close_matches(str(key), keys, n=1)
        raise Error(f"{what} has no setting {key!r}" + (f"; did you mean {close[0]!r}?" if close else ""))
    return {key: value for key, value in settings.items() if value not in (None, "None")}


def _start(config: dict[str, Any]) -> Start:
    from_newest = bool(config.get("auto_resume", not config.get("load_given_ckpt", False)))
    if "load_ckpt_folder" in config and "load_model_only_folder" in config:
        raise Error("load_ckpt_folder and load_model_only_folder cannot both be set")
    if "load_ckpt_info" in config:
        info = _given(config["load_ckpt_info"], ("path", "content", "ckpt_type"), "load_ckpt_info")
        content = info.get("content", "all")
        content = frozenset([content] if isinstance(content, str) else content)
        if not content or not content.issubset(_CONTENTS):
            raise Error(f"load_ckpt_info's content is some of {', '.join(_CONTENTS)}, not {info['content']!r}")
        if str(info.get("ckpt_type", "internlm")).lower() not in _OWN_TYPES:
            raise Error(
                f"a checkpoint of ckpt_type {info['ckpt_type']!r} cannot be read; "
                "make a safetensors file of it, and take that in with: rankyard checkpoints import FILE PATH"
            )
        if "path" in info:
            return Start(from_newest, info["path"], content)
    if "load_model_only_folder" in config:
        return Start(from_newest, config["load_model_only_folder"], frozenset({"model"}))
    content = {"all"} if config.get("load_optimizer", True) else {"model", "sampler", "scheduler"}
    return Start(from_newest, config.get("load_ckpt_folder"), frozenset(content))


def _interval(config: dict[str, Any], key: str) -> Any:
    value = config.get(key, 0)
    if value == float("inf"):  # InternLM's way to say never
        return 0
    return int(value) if isinstance(value, float) and value.is_integer() else value


def translate(settings: Mapping[str, Any]) -> tuple[dict[str, Any], Start]:
    """Returns the arguments of Checkpoints, and what its resume() is to do."""
    config = _given(settings, _KEYS, "InternLM's ckpt")
    arguments = {"path": config.get("save_ckpt_folder"), "snapshot_path": config.get("snapshot_ckpt_folder")}
    if not config.get("enable_save_ckpt", "save_ckpt_folder" in config or "checkpoint_every" in config):
        return arguments | {"read_only": True}, _start(config)
    return arguments | {
        "every": _interval(config, "checkpoint_every"),
        "snapshot_every": _interval(config, "oss_snapshot_freq"),
        "stop_file": config.get("stop_file_path"),
        "blocking": not config.get("async_upload", False),
    }, _start(config)
