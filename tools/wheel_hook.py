"""Puts the rankyard program into the wheel, for the platform that GOOS and GOARCH name, or else this one."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# The program is static, so it runs beside any C library. Go 1.26 needs macOS 12.
PLATFORM_TAGS = {
    "linux/amd64": "manylinux_2_17_x86_64.musllinux_1_1_x86_64",
    "linux/arm64": "manylinux_2_17_aarch64.musllinux_1_1_aarch64",
    "darwin/amd64": "macosx_12_0_x86_64",
    "darwin/arm64": "macosx_12_0_arm64",
}

NO_GO = """\
Building Rankyard from source needs Go, and there is no go on PATH.
Install it from https://go.dev/dl or with `conda install -c conda-forge go-nocgo`, or install a release's wheel."""


class ProgramHook(BuildHookInterface):  # type: ignore[type-arg]  # their number differs between hatchling's releases
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if not shutil.which("go"):
            raise SystemExit(NO_GO)
        platform = "/".join(self.go("env", "GOOS", "GOARCH").split())
        if platform not in PLATFORM_TAGS:
            raise SystemExit(f"Rankyard runs on {', '.join(PLATFORM_TAGS)}, not on {platform}.")
        self.scratch = tempfile.TemporaryDirectory()
        program = str(Path(self.scratch.name, "rankyard"))
        self.go("build", "-trimpath", "-ldflags=-s -w", "-o", program, "./cmd/rankyard")
        build_data["shared_scripts"][program] = "rankyard"
        build_data.update(tag=f"py3-none-{PLATFORM_TAGS[platform]}", pure_python=False)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()

    def go(self, *args: str) -> str:
        env = os.environ | {"CGO_ENABLED": "0"}
        done = subprocess.run(["go", *args], cwd=self.root, env=env, stdout=subprocess.PIPE, text=True)
        if done.returncode != 0:
            raise SystemExit(f"go {args[0]} failed. Rankyard needs the Go that go.mod names; 1.21 and later fetch it.")
        return done.stdout
