"""Finding the installed plugins. One that is broken is named, and the others carry on."""

from collections.abc import Iterator
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pluggy

from edgewise import builtin
from edgewise.errors import PluginError, unknown
from edgewise.lazy import resolve
from edgewise.plugin import hooks

if TYPE_CHECKING:
    from edgewise.plugin.contract import Scorer

COMPRESSION_SUFFIXES = (".gz", ".bz2", ".zst", ".zip")


def plain_suffix(path: Path) -> str:
    """The extension that gives a file's format: ".tsv" for both "a.TSV" and "a.tsv.gz"."""
    suffix = path.suffix.lower()
    return Path(path.stem).suffix.lower() if suffix in COMPRESSION_SUFFIXES else suffix


class Registry:
    def __init__(self) -> None:
        self.problems: list[str] = []
        self.commands: dict[str, hooks.Command] = {}
        self.formats: list[hooks.Format] = []
        self._scorers: dict[str, Any] = {}
        self._owners: dict[tuple[str, str], str] = {}
        self._manager = pluggy.PluginManager("edgewise")
        self._manager.add_hookspecs(hooks)
        self.add("edgewise", builtin)
        # The plugins that ship with edgewise come first, so that a stranger cannot take one of their names.
        found = entry_points(group="edgewise")
        for entry in sorted(found, key=lambda entry: (getattr(entry.dist, "name", "") != "edgewise", entry.name)):
            try:
                self.add(entry.name, entry.load())
            except Exception as error:
                self.problems.append(f"The plugin {entry.name} was not loaded: {_one_line(error)}")

    def add(self, name: str, plugin: object) -> None:
        self._manager.register(plugin, name)
        scorers = [pair for answer in self._answers("edgewise_scorers", plugin) for pair in answer.items()]
        commands = [command for answer in self._answers("edgewise_commands", plugin) for command in answer]
        formats = [format for answer in self._answers("edgewise_formats", plugin) for format in answer]
        self._scorers |= {scorer: target for scorer, target in scorers if self._claim("scorer", scorer, name)}
        self.commands |= {command.name: command for command in commands if self._claim("command", command.name, name)}
        self.formats += formats

    def _answers(self, hook: str, plugin: object) -> list[Any]:
        others = [other for other in self._manager.get_plugins() if other is not plugin]
        return self._manager.subset_hook_caller(hook, others)()

    def _claim(self, kind: str, name: str, plugin: str) -> bool:
        owner = self._owners.setdefault((kind, name), plugin)
        if owner != plugin:
            self.problems.append(f"The {kind} {name} of the plugin {plugin} is ignored: {owner} has one of that name.")
        return owner == plugin

    @property
    def scorer_names(self) -> list[str]:
        return list(self._scorers)

    def scorer(self, name: str) -> "Scorer[Any]":
        if name not in self._scorers:
            raise unknown("scorer", name, self._scorers)
        try:
            found = resolve(self._scorers[name])
            scorer = found() if isinstance(found, type) else found
            scorer.check_declaration(name)
        except Exception as error:
            plugin = self._owners["scorer", name]
            raise PluginError(f"The scorer {name} of the plugin {plugin} cannot be used: {_one_line(error)}") from error
        return scorer

    def scorers(self) -> Iterator["Scorer[Any]"]:
        """Every scorer that loads. The others join `problems`."""
        for name in self._scorers:
            try:
                yield self.scorer(name)
            except PluginError as error:
                if str(error) not in self.problems:
                    self.problems.append(str(error))

    def command_for_method(self, method: str) -> hooks.Command | None:
        """The command that Python spells `method`: "plugin new" is `plugin_new`, and "import" is `import_`."""
        spelt = {name.replace("-", "_").replace(" ", "_"): command for name, command in self.commands.items()}
        return spelt.get(method.removesuffix("_"))

    def functions_for(self, kind: hooks.FormatKind, path: Path) -> Iterator[Any]:
        """The readers or writers that may handle this file."""
        for format in self.formats:
            if format.kind == kind and (not format.suffixes or plain_suffix(path) in format.suffixes):
                yield resolve(format.function)


def _one_line(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())}"


@cache
def registry() -> Registry:
    return Registry()
