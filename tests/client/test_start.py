"""Commands that only talk to a server load no array library, which is most of the time that a start can take."""

import subprocess
import sys

RUN_ALL = """
import shlex, sys
from foldstack.cli import main
for line in sys.argv[1:]:
    assert not main(shlex.split(line), standalone_mode=False), line
    assert not {"numpy", "pandas", "pyarrow"} & sys.modules.keys(), line
"""


def test_commands_that_talk_to_a_server_load_no_array_library(client, slug, toy, write):
    write(toy, a=toy.arrays(0))
    commands = [
        f"create {slug} --train train.csv --test test.csv --target target --task binary",
        f"submit {slug} models/a_oof.csv models/a_test.csv",
        "status",
        *(f"{command} {slug}" for command in ("status", "leaderboard", "download", "pull", "settings", "final")),
    ]
    done = subprocess.run([sys.executable, "-c", RUN_ALL, *commands], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
