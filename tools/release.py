"""Builds a release: an archive and a wheel for each platform, and their checksums.

The same commit, Go and Python give the same bytes, in any folder and at any time.
"""

import argparse
import gzip
import hashlib
import io
import os
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PLATFORMS = ["linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64"]
COMPLETIONS = {"bash": "rankyard.bash", "zsh": "_rankyard", "fish": "rankyard.fish"}
# Set here, so that the builder's own settings do not reach the program.
GO_SETTINGS = {"CGO_ENABLED": "0", "GOFLAGS": "-buildvcs=auto", "GOAMD64": "v1", "GOARM64": "v8.0", "GOWORK": "off"}


def run(*command: str | Path, **variables: str) -> bytes:
    done = subprocess.run(command, cwd=ROOT, env=os.environ | GO_SETTINGS | variables, stdout=subprocess.PIPE)
    if done.returncode != 0:
        sys.exit(f"release: this failed: {' '.join(map(str, command))}")
    return done.stdout


def companions(scratch: Path) -> dict[str, bytes]:
    """Returns what an archive holds beside the program."""
    program = scratch / "rankyard"
    run("go", "build", "-trimpath", "-ldflags=-s -w", "-o", program, "./cmd/rankyard", GOOS="", GOARCH="")
    files = {f"completions/{name}": run(program, "completion", shell) for shell, name in COMPLETIONS.items()}
    files |= {f"systemd/{unit.name}": unit.read_bytes() for unit in ROOT.glob("deploy/systemd/rankyard*")}
    return files | {"LICENSE": (ROOT / "LICENSE").read_bytes()}


def archive(top: str, files: dict[str, bytes], timestamp: int) -> bytes:
    packed = io.BytesIO()
    with gzip.GzipFile(fileobj=packed, mode="wb", mtime=0) as zipped, tarfile.open(fileobj=zipped, mode="w") as tar:
        for name, content in sorted(files.items()):
            entry = tarfile.TarInfo(f"{top}/{name}")
            entry.size, entry.mtime, entry.mode = len(content), timestamp, 0o755 if name == "rankyard" else 0o644
            tar.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def build(platform: str, others: dict[str, bytes], timestamp: int, scratch: Path) -> dict[str, bytes]:
    """Returns a platform's wheel and its archive, which has the wheel's program."""
    system, processor = platform.split("/")
    folder = scratch / f"{system}-{processor}"
    pip = (sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir")
    run(*pip, folder, ".", GOOS=system, GOARCH=processor, SOURCE_DATE_EPOCH=str(timestamp))
    (wheel,) = folder.iterdir()
    version = wheel.name.split("-")[1]
    with zipfile.ZipFile(wheel) as opened:
        files = {"rankyard": opened.read(f"rankyard-{version}.data/scripts/rankyard")}
    files |= {name: content for name, content in others.items() if system == "linux" or "systemd/" not in name}
    top = f"rankyard-{version}-{folder.name}"
    return {wheel.name: wheel.read_bytes(), f"{top}.tar.gz": archive(top, files, timestamp)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "dist", help="the folder to write (default: dist)")
    parser.add_argument("--platform", action="append", choices=PLATFORMS, help="build only for this one")
    args = parser.parse_args()

    timestamp = int(os.environ.get("SOURCE_DATE_EPOCH") or run("git", "log", "-1", "--format=%ct"))
    release: dict[str, bytes] = {}
    with tempfile.TemporaryDirectory() as scratch:
        others = companions(Path(scratch))
        for platform in dict.fromkeys(args.platform or PLATFORMS):
            print(f"release: building for {platform}", file=sys.stderr)
            release |= build(platform, others, timestamp, Path(scratch))
    sums = (f"{hashlib.sha256(content).hexdigest()}  {name}\n" for name, content in sorted(release.items()))
    release["SHA256SUMS"] = "".join(sums).encode()
    # Only now, since Go marks a build as dirty if the checkout has a new file.
    args.out.mkdir(parents=True, exist_ok=True)
    for name, content in release.items():
        (args.out / name).write_bytes(content)
        print(args.out / name)


if __name__ == "__main__":
    main()
