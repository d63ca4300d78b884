"""What can be checked of docker/ without an engine."""

import re

import yaml

from tests.support import ROOT

SERVICES = yaml.safe_load((ROOT / "docker/compose.yaml").read_text())["services"]


def test_ports_are_on_loopback_and_the_password_has_no_default():
    ports = [port for service in SERVICES.values() for port in service.get("ports", ())]
    assert ports
    assert all(port.startswith("127.0.0.1:") for port in ports)
    assert SERVICES["neo4j"]["environment"]["NEO4J_AUTH"].startswith("neo4j/${NEO4J_PASSWORD:?")
    assert SERVICES["edgewise"]["environment"]["NEO4J_PASSWORD"].startswith("${NEO4J_PASSWORD:?")


def test_the_image_copies_only_files_that_exist_and_reach_the_builder():
    copies = re.findall(r"^COPY (?!--)(.+) \S+$", (ROOT / "docker/Dockerfile").read_text(), re.MULTILINE)
    copied = {name for line in copies for name in line.split()}
    assert copied == set(re.findall(r"^!(.+)", (ROOT / "docker/Dockerfile.dockerignore").read_text(), re.MULTILINE))
    assert all((ROOT / name).exists() for name in copied)
