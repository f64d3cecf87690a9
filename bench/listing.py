"""Checks `wavelift inspect` against llvm-readelf, and times both: `listing.py WAVELIFT FILE...`.

LLVM's side takes the code objects out with llvm-objdump or clang-offload-bundler, and prints their notes. Every key
and value of every kernel's metadata must be the same on both sides. Times are processor time, user and system.
"""

import json
import re
import resource
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import IO

EM_AMDGPU = 224
# The indentation, the list marks, the key if there is one, and the value.
YAML_LINE = re.compile(r"( *)((?:- )*)(?:([.\w]+):(?: +|$))?(?:!str )?(.*)")


def timed(command: list[str | Path], output: IO[str] | int = subprocess.DEVNULL) -> float:
    """Runs a command and returns the processor time that it took."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, stdout=output, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def words(value: object) -> Iterator[str]:
    """The keys and scalars of a JSON value, in order."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield key
            yield from words(item)
    elif isinstance(value, list):
        for item in value:
            yield from words(item)
    else:
        yield value if isinstance(value, str) else json.dumps(value)


def our_kernels(wavelift: str, file: Path) -> Iterator[int]:
    """A hash of each kernel's metadata. Each kernel is on a line of its own."""
    with subprocess.Popen([wavelift, "inspect", "--json", file], stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout or []:
            if line.startswith('{"agprs"'):
                yield hash(tuple(words(json.JSONDecoder().raw_decode(line)[0]["metadata"])))


def llvm_kernels(notes: IO[str]) -> Iterator[int]:
    """The same from llvm-readelf's YAML."""
    kernel: list[str] = []
    is_inside = False
    for line in notes:
        match = YAML_LINE.match(line)
        assert match
        indent, marks, key, value = match.groups()
        if kernel and (not indent or (len(indent) == 2 and marks)):
            yield hash(tuple(kernel))
            kernel = []
        if not indent:
            is_inside = key == "amdhsa.kernels"
        elif is_inside:
            scalar = value[1:-1].replace("''", "'") if value.startswith("'") else value.removesuffix("[]")
            kernel += [word for word in (key, scalar) if word]


def unbundle(data: bytes, folder: Path) -> float:
    """Has LLVM's bundler unpack each compressed bundle in `data`, and returns its time."""
    seconds, start, bundle = 0.0, 0, folder / "bundle"
    bundler: list[str | Path] = ["clang-offload-bundler-22", "--type=o", f"--input={bundle}"]
    while (start := data.find(b"CCOB", start)) >= 0:
        size = int.from_bytes(data[start + 8 : start + (12 if data[start + 4] == 2 else 16)], "little")
        bundle.write_bytes(data[start : start + size])
        ids = subprocess.run([*bundler, "--list"], capture_output=True, text=True, check=True).stdout.split()
        ids = [target for target in ids if "amdgcn" in target]
        outputs = [f"--output={folder}/{start}-{target}" for target in ids]
        seconds += timed([*bundler, "--unbundle", f"--targets={','.join(ids)}", *outputs])
        start += size
    return seconds


def print_notes(file: Path, folder: Path, notes: IO[str]) -> float:
    """Has LLVM's tools print the notes of each code object in `file`, and returns their time."""
    seconds, data = 0.0, file.read_bytes()
    if data.startswith(b"CCOB"):
        seconds = unbundle(data, folder)
    elif data[18] == EM_AMDGPU:
        (folder / "amdgcn").symlink_to(file.resolve())
    else:
        timed(["llvm-objcopy-22", "-Obinary", "--only-section=.hip_fatbin", file, folder / "section"])
        if (data := (folder / "section").read_bytes()).startswith(b"CCOB"):
            # From a compressed bundle, llvm-objdump 22 extracts files that are no code objects.
            seconds = unbundle(data, folder)
        else:
            (folder / "file").symlink_to(file.resolve())
            seconds = timed(["llvm-objdump-22", "--offloading", folder / "file"])
    return seconds + timed(["llvm-readelf-22", "--notes", *folder.glob("*amdgcn*")], notes)


def main(wavelift: str, files: list[Path]) -> bool:
    """Prints the totals, and says whether all files agree."""
    kernels, ours, theirs, agree = 0, 0.0, 0.0, True
    for file in files:
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as notes:
            ours += timed([wavelift, "inspect", file])
            theirs += print_notes(file, Path(folder), notes)
            notes.seek(0)
            expected, found = Counter(llvm_kernels(notes)), Counter(our_kernels(wavelift, file))
        kernels += expected.total()
        if found != expected:
            agree = False
            print(f"{file}: only LLVM has {(expected - found).total()}, only we {(found - expected).total()}")
    print(f"{len(files)} files, {kernels} kernels: wavelift {ours:.2f} s, LLVM {theirs:.2f} s")
    return agree


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1], [Path(file) for file in sys.argv[2:]]))
