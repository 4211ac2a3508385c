"""The Lua scripts in lua/. Calling one gives its command."""

from collections.abc import Sequence
from hashlib import sha1
from pathlib import Path

from recstore.store.plans import Argument, Command

_SOURCES: dict[Argument, bytes] = {}


class Script:
    def __init__(self, name: str, flags: bytes = b"") -> None:
        source = (Path(__file__).parent / "lua" / f"{name}.lua").read_bytes()
        if flags:
            source = source.replace(b"#!lua", b"#!lua flags=" + flags, 1)
        self.sha = sha1(source, usedforsecurity=False).hexdigest()
        _SOURCES[self.sha] = source

    def __call__(self, keys: Sequence[str], *arguments: Argument) -> Command:
        return ("EVALSHA", self.sha, len(keys), *keys, *arguments)


def with_source(command: Command) -> Command:
    """The same command, for a server that does not know its script yet."""
    return ("EVAL", _SOURCES[command[1]], *command[2:]) if command[0] == "EVALSHA" else command


CALL = Script("call")
COMMIT = Script("commit")
FATE = Script("fate")
HOLD = Script("hold")
LEASE = Script("lease")
PUSH = Script("push")
PUSH_WHEN_FULL = Script("push", flags=b"allow-oom")
READ_FIELDS = Script("read_fields")
READ_LIST = Script("read_list")
READ_SHELF = Script("read_shelf")
RELEASE = Script("release")
RESTORE = Script("restore")
SHARE = Script("share")
STATE = Script("state")
TOUCH = Script("touch")
