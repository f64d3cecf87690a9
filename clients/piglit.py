"""Runs Debian's piglit under `wavelift run --gpu`. Exits with 1 if an OpenCL test fails that is not excluded."""

import argparse
import ast
import collections
import fnmatch
import gzip
import json
import os
import random
import re
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

PIGLIT = Path("/usr/lib/x86_64-linux-gnu/piglit")
EXCLUSIONS = Path(__file__).parents[1] / "crates/e2e/src/conformance/exclusions.txt"
TIME_LIMIT = 300


def commands() -> dict[str, list[str]]:
    """Each test's command, by name."""
    found = {}
    with gzip.open(PIGLIT / "tests/cl.xml.gz") as listing:
        for test in ElementTree.parse(listing).getroot():
            options = {option.attrib["name"]: ast.literal_eval(option.attrib["value"]) for option in test}
            program, *arguments = options.get("command") or ["cl-program-tester", str(PIGLIT / options["filename"])]
            found[test.attrib["name"]] = [str(PIGLIT / "bin" / program), *arguments]
    return found


def is_excluded(name: str, patterns: list[str]) -> bool:
    return any(fnmatch.fnmatchcase(f"piglit {os.environ['WAVELIFT_GPU']} {name}", pattern) for pattern in patterns)


def run(command: list[str]) -> tuple[str, str]:
    """The result and the output."""
    try:
        ended = subprocess.run(
            command, cwd=PIGLIT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=TIME_LIMIT, check=False
        )
    except subprocess.TimeoutExpired:
        return "timeout", ""
    output = ended.stdout.decode(errors="replace")
    results = re.findall(r'^PIGLIT: (\{"result".*)', output, re.MULTILINE)
    return json.loads(results[-1])["result"] if results and ended.returncode >= 0 else "crash", output


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--match", default="^program", metavar="REGEX", help="the tests' names (default: %(default)s)")
    parser.add_argument("--shard", default="1/1", metavar="I/N", help="every Nth test of a fixed shuffle")
    parser.add_argument("--count", type=int, help="only the first so many of the shard")
    options = parser.parse_args()
    tests = sorted(commands().items())
    random.Random(1).shuffle(tests)
    tests = [test for test in tests if re.search(options.match, test[0])]
    shard, shards = map(int, options.shard.split("/"))
    exclusions = [line.partition("  ")[0] for line in EXCLUSIONS.read_text().splitlines()]
    counts = collections.Counter[str]()
    for name, command in tests[shard - 1 :: shards][: options.count]:
        start = time.monotonic()
        result, output = ("excluded", "") if is_excluded(name, exclusions) else run(command)
        counts[result] += 1
        print(f"{result:8} {time.monotonic() - start:5.1f} s  {name}", flush=True)
        if result not in ("pass", "skip", "excluded"):
            print(*command, "\n" + output, file=sys.stderr)
    print(", ".join(f"{count} {result}" for result, count in counts.most_common()))
    return int(not counts["pass"] or bool(counts.keys() - {"pass", "skip", "excluded"}))


if __name__ == "__main__":
    sys.exit(main())
