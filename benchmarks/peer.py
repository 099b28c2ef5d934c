"""Runs mini-swe-agent, with its own stock configuration, in each of some folders. Its own Python runs this.

It reads a JSON request on standard input, and prints the CPU that it used, start-up apart.
"""

import json
import os
import resource
import shlex
import sys

os.environ |= {"MSWEA_SILENT_STARTUP": "1", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
os.environ["MSWEA_GLOBAL_CONFIG_DIR"] = os.environ["CLADEWRIGHT_HOME"] + "-peer"

import yaml
from litellm import ContextWindowExceededError
from minisweagent import __version__, package_dir
from minisweagent.agents.default import DefaultAgent
from minisweagent.environments.local import LocalEnvironment
from minisweagent.models.litellm_model import LitellmModel
from minisweagent.models.litellm_textbased_model import LitellmTextbasedModel


def cpu():
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


class Wrapped(LocalEnvironment):
    """A real model's commands run behind a prefix that confines them."""

    def execute(self, action, *arguments, **options):
        prefix = [self.config.cwd if word == "{}" else word for word in request["confine"]]
        command = shlex.join([*prefix, "bash", "-c", action["command"]])
        return super().execute({**action, "command": command}, *arguments, **options)


request = json.load(sys.stdin)
config = yaml.safe_load(
    (package_dir / "config" / ("mini.yaml" if request["tools"] else "mini_textbased.yaml")).read_text()
)
config["model"]["model_kwargs"] |= {"api_base": request["url"], "api_key": "none"}
config["agent"]["step_limit"] = request["steps"]
kind = LitellmModel if request["tools"] else LitellmTextbasedModel
model = kind(model_name="openai/scripted", cost_tracking="ignore_errors", **config["model"])
used, endings = [cpu()], []
for folder, issue in request["jobs"]:
    environment = (Wrapped if request["confine"] else LocalEnvironment)(cwd=folder, **config["environment"])
    try:
        endings.append(DefaultAgent(model, environment, **config["agent"]).run(issue)["exit_status"])
    except ContextWindowExceededError:  # what it has changed by then is still graded
        endings.append("ContextWindowExceeded")
    used.append(cpu())
print(json.dumps({"version": __version__, "cpu": used, "endings": endings}))
