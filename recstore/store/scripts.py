"""The Lua scripts in lua/."""

from hashlib import sha1
from pathlib import Path


class Script:
    def __init__(self, name: str) -> None:
        self.source = (Path(__file__).parent / "lua" / f"{name}.lua").read_bytes()
        self.sha = sha1(self.source, usedforsecurity=False).hexdigest()


COMMIT = Script("commit")
LEASE = Script("lease")
PUSH = Script("push")
READ_LIST = Script("read_list")
RELEASE = Script("release")
STATE = Script("state")
