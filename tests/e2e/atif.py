"""Has Harbor's own models check a trial's trajectory."""

import json
import subprocess

from harness import ROOT, proctor

CHECK = """import sys
from harbor.models.trajectories import Trajectory
Trajectory.model_validate_json(sys.stdin.read())
"""


def accepted_trajectory(result):
    text = proctor("trajectory", result.folder).stdout
    subprocess.run([ROOT / "build/frameworks/bin/python", "-c", CHECK], input=text, text=True, check=True)
    trajectory = json.loads(text)
    costs = [step["metrics"]["cost_usd"] for step in trajectory["steps"] if step["source"] == "agent"]
    assert round(1e6 * sum(costs)) == round(1e6 * trajectory["final_metrics"]["total_cost_usd"]) == result["micro_usd"]
    return trajectory


def observed(trajectory):
    return [item["content"] for step in trajectory["steps"] for item in step.get("observation", {}).get("results", [])]
