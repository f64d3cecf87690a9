"""Builds the wheel and the tarball. It is pip's build backend, and `package.py FOLDER` writes both into FOLDER.

Both hold the same tree, which works from any folder. WAVELIFT_PRODUCTS names a folder of products that are already
built, to use instead of running Cargo.
"""

import base64
import hashlib
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
VERSION = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
NAME = f"wavelift-{VERSION}"
PACKAGES = ["wavelift-cli", "wavelift-capi", "wavelift-shim", "wavelift-llvm"]
RUNTIME = "libhsa_runtime64.so"
# The C library must match the system's dynamic linker, so it is never carried along.
GLIBC = re.compile(r"(libc|libm|libdl|librt|libpthread|ld-linux-.*)\.so\.\d+")


def run(*command: str | Path) -> str:
    """Runs a command in the project's folder and returns its output."""
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def require(*tools: str) -> None:
    """Stops with advice unless each tool is installed."""
    if missing := [tool for tool in tools if not shutil.which(tool)]:
        sys.exit(
            f"wavelift: building needs {', '.join(missing)}. Install Rust with rustup, and on Debian the packages "
            "build-essential, llvm-22-dev and patchelf. A wheel from `make dist` needs none of them."
        )


def build() -> Path:
    """Builds the command, the libraries and the compiler, and returns their folder."""
    if given := os.environ.get("WAVELIFT_PRODUCTS"):
        return Path(given).resolve()
    require("cargo", "cc", *([] if "LLVM_SYS_221_PREFIX" in os.environ else ["llvm-config-22"]))
    run("cargo", "build", "--release", *(f"--package={package}" for package in PACKAGES))
    return Path(json.loads(run("cargo", "metadata", "--format-version=1", "--no-deps"))["target_directory"]) / "release"


def carry_libraries(helper: Path, licences: Path) -> None:
    """Copies LLVM and all that it needs into a folder beside the helper, which then looks only there."""
    folder = helper.parent / "llvm"
    folder.mkdir()
    for name, path in re.findall(r"^\s*(\S+) => (.+?)(?: \(0x\w+\))?$", run("ldd", helper), re.MULTILINE):
        if not GLIBC.fullmatch(Path(name).name):
            shutil.copy(path, folder / name)
            copy_licence(Path(path).resolve(), licences)
    # DT_RPATH, unlike DT_RUNPATH, also serves the libraries' own dependencies, unless they have a DT_RUNPATH.
    run("patchelf", "--force-rpath", "--set-rpath", "$ORIGIN/llvm", helper)
    for library in folder.iterdir():
        if run("patchelf", "--print-rpath", library).strip():
            run("patchelf", "--remove-rpath", library)


def copy_licence(library: Path, licences: Path) -> None:
    """Copies the copyright file of the Debian package that a library comes from, where there is one."""
    if not shutil.which("dpkg-query"):
        return
    found = subprocess.run(["dpkg-query", "--search", f"*/{library.name}"], capture_output=True, text=True, check=False)
    for package in {line.split(":")[0] for line in found.stdout.splitlines()}:
        if (copyright_file := Path("/usr/share/doc", package, "copyright")).is_file():
            shutil.copy(copyright_file, licences / f"{package}.copyright")


@contextmanager
def installed_tree() -> Iterator[Path]:
    """A temporary folder with `bin`, `lib` and `share`."""
    require("patchelf", "strip")
    products = build()
    with tempfile.TemporaryDirectory() as temporary:
        tree = Path(temporary, NAME)
        shutil.copytree(ROOT / "packaging/files", tree)
        for template in list(tree.rglob("*.in")):
            template.with_suffix("").write_text(template.read_text().replace("@VERSION@", VERSION))
            template.unlink()
        command, lib, licences = tree / "bin/wavelift", tree / "lib/wavelift", tree / "share/doc/wavelift"
        command.parent.mkdir()
        licences.mkdir(parents=True)
        for product in [command, lib / RUNTIME, lib / "libwavelift_shim.so", lib / "wavelift-llvm"]:
            run("strip", "--strip-debug", "-o", product, products / product.name)
        for alias in ["libhsa-runtime64.so", "libhsa-runtime64.so.1"]:
            (lib / alias).symlink_to(RUNTIME)
        carry_libraries(lib / "wavelift-llvm", licences)
        for licence in ROOT.glob("LICENSE-*"):
            shutil.copy(licence, licences)
        run(command, "man", tree / "share/man/man1")
        for shell, place in [
            ("bash", "bash-completion/completions/wavelift"),
            ("zsh", "zsh/site-functions/_wavelift"),
            ("fish", "fish/vendor_completions.d/wavelift.fish"),
        ]:
            script = tree / "share" / place
            script.parent.mkdir(parents=True)
            script.write_text(run(command, "completions", shell))
        yield tree


def metadata() -> str:
    """The package's description, as pip reads it."""
    return (
        f"Metadata-Version: 2.4\nName: wavelift\nVersion: {VERSION}\nSummary: {PROJECT['description']}\n"
        f"License-Expression: {PROJECT['license']}\n"
    )


def write_wheel(tree: Path, folder: Path) -> str:
    """Writes a wheel that installs the tree under the environment's prefix. Links become copies."""
    glibc = platform.libc_ver()[1].replace(".", "_")
    tag = f"py3-none-manylinux_{glibc}_{platform.machine()}"
    name, info, record = f"{NAME}-{tag}.whl", f"{NAME}.dist-info", []
    with zipfile.ZipFile(folder / name, "w") as wheel:

        def add(path: str, contents: bytes, executable: bool = False) -> None:
            entry = zipfile.ZipInfo(path)
            entry.external_attr = (0o100755 if executable else 0o100644) << 16
            wheel.writestr(entry, contents, zipfile.ZIP_DEFLATED)
            digest = base64.urlsafe_b64encode(hashlib.sha256(contents).digest()).rstrip(b"=").decode()
            record.append(f"{path},sha256={digest},{len(contents)}\n")

        for file in sorted(path for path in tree.rglob("*") if path.is_file()):
            place = f"scripts/{file.name}" if file.parent == tree / "bin" else f"data/{file.relative_to(tree)}"
            add(f"{NAME}.data/{place}", file.read_bytes(), os.access(file, os.X_OK))
        add(f"{info}/METADATA", metadata().encode())
        add(f"{info}/WHEEL", f"Wheel-Version: 1.0\nGenerator: wavelift\nRoot-Is-Purelib: false\nTag: {tag}\n".encode())
        add(f"{info}/RECORD", ("".join(record) + f"{info}/RECORD,,\n").encode())
    return name


def write_tarball(tree: Path, folder: Path) -> str:
    """Writes the tree as one folder in a tarball."""

    def without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
        return entry

    name = f"{NAME}-{platform.machine()}-linux.tar.gz"
    with tarfile.open(folder / name, "w:gz", compresslevel=6) as tarball:
        tarball.add(tree, NAME, filter=without_owner)
    return name


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    """PEP 517's hook for a wheel."""
    with installed_tree() as tree:
        return write_wheel(tree, Path(wheel_directory))


def prepare_metadata_for_build_wheel(metadata_directory: str, config_settings: object = None) -> str:
    """PEP 517's hook that spares pip a build when it only wants the name and version."""
    info = Path(metadata_directory, f"{NAME}.dist-info")
    info.mkdir()
    (info / "METADATA").write_text(metadata())
    return info.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    """PEP 517's hook for a source archive, which holds the last commit."""
    archive = Path(sdist_directory, f"{NAME}.tar.gz").resolve()
    run("git", "archive", f"--prefix={NAME}/", f"--add-virtual-file={NAME}/PKG-INFO:{metadata()}", "-o", archive, "@")
    return archive.name


def main(folder: Path) -> None:
    """Writes the wheel and the tarball, and prints their paths."""
    folder.mkdir(parents=True, exist_ok=True)
    with installed_tree() as tree:
        for write in (write_wheel, write_tarball):
            print(folder / write(tree, folder))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
