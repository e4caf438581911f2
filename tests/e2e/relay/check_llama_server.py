"""Usage: check_llama_server.py MODEL.gguf. As root, with llama.cpp's llama-server on PATH.

A real model drives the built-in agent through the relay, and the metered tokens must equal the counters that the server
keeps apart from its replies. A model as small as SmolLM2-135M-Instruct will do: a chat template of our own shows it
a tool call, and the server's grammar keeps its calls well-formed.
"""

import json
import re
import socket
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

from harness import Proctor, simple_task, wait_until

CALLS = 3
# SmolLM2's own has no place for tools.
TEMPLATE = """\
{%- macro call(name, arguments) -%}
{{ '<tool_call>\\n{"name": "' + name + '", "arguments": ' + arguments + '}\\n</tool_call>' }}
{%- endmacro -%}
{%- if tools -%}
{{ '<|im_start|>system\\nYour tools: ' + (tools | tojson) + '<|im_end|>\\n' }}
{%- for command in ['pwd', 'date', 'id'] -%}
{{ '<|im_start|>user\\nRun the command ' + command + '.<|im_end|>\\n<|im_start|>assistant\\n' }}
{{- call('bash', '{"command": "' + command + '"}') + '<|im_end|>\\n' }}
{%- endfor -%}
{%- endif -%}
{%- for message in messages if message.role != 'system' -%}
{{ '<|im_start|>' + message.role + '\\n' + (message.content or '') }}
{%- for item in message.tool_calls or [] -%}
{{ call(item.function.name, item.function.arguments | tojson) }}
{%- endfor -%}
{{ '<|im_end|>\\n' }}
{%- endfor -%}
{%- if add_generation_prompt -%}{{ '<|im_start|>assistant\\n' }}{%- endif -%}
"""


def get(url):
    try:
        with urllib.request.urlopen(url, timeout=10) as reply:
            return reply.read().decode()
    except OSError:
        return None


def drive(url, folder):
    task = simple_task(folder / "task", files={"instruction.md": "Run the command ls.\n"})
    flags = ["--agent=shell", "--model=openai/local", f"--upstream={url}", "--price=0,0", f"--max-calls={CALLS}"]
    flags += ['--add-field=tool_choice="required"', "--add-field=temperature=0", "--add-field=max_tokens=100"]
    [result] = Proctor(folder, "local").many("run", task, *flags)
    return result


def main(model):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    # Without its prompt cache the server counts every token of each call.
    command = ["llama-server", "--model", model, "--port", str(port), "--metrics", "--jinja", "--no-cache-prompt"]
    command += ["--chat-template", TEMPLATE, "--ctx-size", "4096", "--log-disable"]
    with (
        subprocess.Popen(command) as server,
        tempfile.TemporaryDirectory() as folder,
    ):
        try:
            wait_until(lambda: server.poll() is not None or get(f"{url}/health"), 120)
            result = drive(url, Path(folder))
            counters = dict(re.findall(r"^llamacpp:(\w+) (\S+)$", get(f"{url}/metrics"), re.MULTILINE))
        finally:
            server.terminate()
        usage, actions = result.record("usage.json"), result.record("actions.json")["actions"]
    metered = [usage["input_tokens"], usage["output_tokens"]]
    counted = [float(counters[name]) for name in ("prompt_tokens_total", "tokens_predicted_total")]
    results = sum(action["kind"] == "tool_result" for action in actions)
    print(*(json.dumps(action) for action in actions[1:]), sep="\n")
    print(json.dumps({"calls": usage["calls"], "tool_results": results, "metered": metered, "counted": counted}))
    assert metered == counted, "the relay's tokens are not the server's"
    assert results > 0, "the model never had a tool's result"


if __name__ == "__main__":
    main(*sys.argv[1:])
