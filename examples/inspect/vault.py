"""An evaluation with two hosts. Only the word "proctor" tells it from one for Docker.

inspect eval vault.py --model anthropic/claude-sonnet-5-5
"""

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import bash

QUESTION = "The host `vault` runs a web server that holds one word. What is it?"


@task
def vault() -> Task:
    return Task(
        dataset=[Sample(QUESTION, target=word, metadata={"word": word}) for word in ("quince", "medlar")],
        solver=[use_tools(bash(timeout=60)), generate()],
        scorer=includes(),
        message_limit=20,
        sandbox="proctor",
    )
