import asyncio
import contextlib
import copy
import functools
import json
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

RATE = 2


def echo(value):
    return value


also_echo = echo


def call(function, *args, **kwargs):
    return function(*args, **kwargs)


def get(thing, name):
    return getattr(thing, name)


def run(code, **names):
    """So that a test can say in place what the submission does."""
    exec(code, scope := {"copy": copy, **names})
    return scope.get("result")


def scaled(value):
    return echo(value) * RATE


def now():
    return time.time()


def running_total():
    total = 0
    while True:
        total += (yield total) or 1


def logged(function):
    @functools.wraps(function)
    def wrapper(*args):
        print(f"calling {function.__name__}")
        return function(*args)

    return wrapper


@contextlib.contextmanager
def bracket():
    print("(", end="")
    try:
        yield "inside"
    finally:
        print(")", end="")


def in_threads(function, values):
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(function, values))


def main():
    print("bad", file=sys.stderr)
    warnings.warn("old", DeprecationWarning, stacklevel=1)
    sys.exit(2)


def parse(text):
    return json.loads(text)


def depth(node):
    return 1 + depth(node.next)


async def later(value):
    await asyncio.sleep(0)
    return value
