"""Joint models of main effects and interactions: what the plugin's hooks register."""

from edgewise.plugin import Command

SCORERS: dict[str, str] = {}
COMMANDS: list[Command] = []
