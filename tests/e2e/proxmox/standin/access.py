"""Tokens, whose privileges come from running the `pveum` commands that the docs give."""

import shlex
import uuid
from collections import defaultdict


class Token:
    def __init__(self, name, grants=None):
        """With no `grants`, an administrator's."""
        self.name, self.grants, self.secret = name, grants, str(uuid.uuid4())

    @property
    def text(self):
        return f"{self.name}={self.secret}"


def token_from(script):
    """A token with separate privileges has those that both it and its user were given."""
    roles, given, name = {}, defaultdict(lambda: defaultdict(set)), None
    for line in script.replace("\\\n", " ").splitlines():
        match shlex.split(line, comments=True):
            case ["pveum", "role", "add" | "modify", role, "--privs", privileges]:
                roles[role] = set(privileges.split())
            case ["pveum", "user", "token", "add", user, token, "--privsep", "1"]:
                name = f"{user}!{token}"
            case ["pveum", "acl", "modify", path, "--roles", role, "--users", user, "--tokens", token]:
                for holder in (user, token):
                    given[holder][path] |= roles[role]
    user = name.split("!")[0]
    return Token(name, {path: held & given[user][path] for path, held in given[name].items()})
