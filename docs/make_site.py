"""MkDocs hooks. They add the pages that lie outside this folder, the API reference and the executed notebook."""

import importlib
import inspect
import pkgutil
import re
import tempfile
import textwrap
from pathlib import Path, PurePosixPath

import nbformat
from mkdocs.structure.files import File
from nbconvert import MarkdownExporter
from nbconvert.preprocessors import ExecutePreprocessor

import edgewise
import edgewise.plugin
from edgewise.contract.registry import registry

DOCS = Path(__file__).parent
FROM_ROOT = {"README.md": "index.md", "CHANGELOG.md": "changelog.md", "CONTRIBUTING.md": "contributing.md"}


def on_config(config):
    sections = [pages for section in config.nav for pages in section.values() if isinstance(pages, list)]
    listed = {page for pages in sections for page in pages}
    for pattern in sorted((page for page in listed if "*" in page), key=len, reverse=True):
        found = sorted({path.relative_to(DOCS).as_posix() for path in DOCS.glob(f"{pattern}.md")} - listed)
        pages = next(pages for pages in sections if pattern in pages)
        pages[pages.index(pattern) : pages.index(pattern) + 1] = found
        listed.update(found)


def on_files(files, config):
    pages = {page: (DOCS.parent / name).read_text("utf-8").replace("](docs/", "](") for name, page in FROM_ROOT.items()}
    for name, content in (pages | api_pages() | executed_notebook()).items():
        files.append(File.generated(config, name, content=content))


def on_page_markdown(markdown, page, **_):
    """Links that leave this folder lead to the site's copy of the page, or else become the path in the source."""
    up = "../" * (len(PurePosixPath(page.file.src_uri).parts) - 1)

    def link(found):
        text, target, anchor = found.groups()
        name = target.removeprefix(f"{up}../")
        if name in FROM_ROOT:
            return f"[{text}]({up}{FROM_ROOT[name]}{anchor})"
        outside = name != target or (page.file.src_uri in FROM_ROOT.values() and (DOCS.parent / name).exists())
        return f"{text} (`{name}` in the source)" if outside and target else found[0].replace(".ipynb", ".md")

    return re.sub(r"\[([^\]]*)\]\((?!https?:)([^)#]*)([^)]*)\)", link, markdown)


def executed_notebook():
    notebook = nbformat.read(DOCS / "notebook.ipynb", 4)
    with tempfile.TemporaryDirectory() as folder:
        ExecutePreprocessor(timeout=600).preprocess(notebook, {"metadata": {"path": folder}})
    text, resources = MarkdownExporter().from_notebook_node(notebook, {"output_files_dir": "images"})
    return {"notebook.md": text, **resources["outputs"]}


def api_pages():
    run = [entry(name, getattr(edgewise, name)) for name in ("Run", "Estimate", "EdgewiseError", "PluginError")]
    plugin = [entry("pair_scorer", edgewise.pair_scorer)]
    parts = [f"edgewise.plugin.{one.name}" for one in pkgutil.iter_modules(edgewise.plugin.__path__)]
    for module in map(importlib.import_module, ["edgewise.plugin", *parts]):
        plugin += [f"## {module.__name__}", module.__doc__]
        names = getattr(module, "__all__", None) or sorted(name for name in vars(module) if not name.startswith("_"))
        plugin += [entry(name, getattr(module, name), 3) for name in names]
    return {
        "api/workspace.md": entry("Workspace", edgewise.Workspace, 1),
        "api/run.md": "\n\n".join(["# Run", *run]),
        "api/plugin.md": "\n\n".join(["# Plugin API", *plugin]),
    }


def entry(name, thing, level=2):
    parts = [f"{'#' * level} {name}"]
    if (callable(thing) and inspect.isroutine(thing)) or thing is edgewise.Workspace:
        parts.append(f"```python\n{name}{signature_of(thing)}\n```")
    if callable(thing) or isinstance(thing, property) or hasattr(thing, "func"):
        parts.append(described(thing.__doc__ or (inspect.isclass(thing) and inspect.getmodule(thing).__doc__) or ""))
    elif isinstance(thing, int | float | str):
        parts.append(f"`{thing!r}`")
    if inspect.isclass(thing):
        own = [one for one in reversed(thing.__mro__) if one.__module__.startswith("edgewise.")]
        parts += [fields(one) for one in own]
        members = {member for one in own for member in vars(one)} | set(
            registry().methods if thing is edgewise.Workspace else ()
        )
        for member in sorted(member for member in members if not member.startswith(("_", "model_"))):
            value = getattr(thing, member, None)
            if (inspect.isroutine(value) or isinstance(value, property)) and value.__doc__:
                parts.append(entry(f"{name}.{member}", value, level + 1))
    return "\n\n".join(filter(None, parts))


def signature_of(function):
    """Without `self` or the annotations, which are in the type stub and would bury the names."""
    parameters = [one for one in inspect.signature(function).parameters.values() if one.name != "self"]
    bare = inspect.Signature([one.replace(annotation=one.empty) for one in parameters])
    return textwrap.fill(str(bare), 80, subsequent_indent="    ", break_on_hyphens=False)


def fields(kind):
    """The annotated attributes of a class, with the docstrings that follow them."""
    found = re.findall(r'^    ([a-z]\w*: .*)\n(?:    """((?s:.*?))""")?', inspect.getsource(kind), re.M)
    return "\n".join(f"- `{declared}` {' '.join(meaning.split())}" for declared, meaning in found)


def described(docstring):
    """A NumPy-style docstring as Markdown."""
    prose, *sections = re.split(r"(?m)^(\w[\w ]*)\n-{3,}\n", inspect.cleandoc(docstring))
    parts = [prose]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title == "Examples":
            body = f"```pycon\n{body.strip()}\n```"
        elif title in ("Parameters", "Returns"):
            body = re.sub(r"(?m)^(\S.*)\n    ", r"\n`\1`\n:   ", body)
        parts += [f"**{title}**", body]
    return "\n\n".join(parts)
