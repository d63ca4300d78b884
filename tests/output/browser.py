"""A report open in headless Chromium, with no network."""

import os
import shutil
from contextlib import contextmanager

import pytest

_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
_NAMES = ("chromium", "chromium-browser", "google-chrome")


@contextmanager
def chromium():
    program = os.environ.get("EDGEWISE_CHROMIUM") or next(filter(None, map(shutil.which, _NAMES)), None)
    if not program:
        pytest.skip("needs Chromium: put it on PATH, or name it in EDGEWISE_CHROMIUM")
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=_FLAGS)
        yield browser
        browser.close()


class Report:
    """`problems` gathers console errors, dialogs, and requests for anything but the file itself."""

    def __init__(self, browser, path, width=1280, height=900):
        self.context = browser.new_context(offline=True, viewport={"width": width, "height": height})
        self.page, self.problems = self.context.new_page(), []
        own = (path.as_uri(), "data:", "blob:")
        self.page.on("console", lambda said: said.type in ("error", "warning") and self.problems.append(said.text))
        self.page.on("pageerror", lambda error: self.problems.append(str(error)))
        self.page.on("dialog", lambda dialog: (self.problems.append(f"dialog {dialog.message}"), dialog.dismiss()))
        self.page.on("request", lambda request: request.url.startswith(own) or self.problems.append(request.url))
        self.page.goto(path.as_uri())
        assert self.page.get_attribute("body", "data-ready"), self.problems

    def text(self, selector):
        return self.page.inner_text(selector)

    def nodes(self):
        return set(self.page.evaluate("graph.nodes().map(one => page.nodes[one.data('node')])"))

    def edges(self):
        ends = "graph.edges().map(one => [one.source(), one.target()].map(end => page.nodes[end.data('node')]))"
        return set(map(tuple, self.page.evaluate(ends)))

    def search(self, text):
        self.page.fill("#search", text)
        self.page.press("#search", "Enter")

    def click_node(self, node, times=1):
        at = "id => graph.$id('n' + page.nodes.indexOf(id)).renderedPosition()"
        self.page.click("#graph", position=self.page.evaluate(at, node), click_count=times)

    def click_edge(self, source, target):
        at = """ends => {
            const [source, target] = ends.map(id => graph.$id('n' + page.nodes.indexOf(id)));
            return source.edgesWith(target)[0].renderedMidpoint();
        }"""
        self.page.click("#graph", position=self.page.evaluate(at, [source, target]))

    def rows(self):
        return self.page.evaluate("[...byId('table').tBodies[0].rows].map(r => [...r.cells].map(c => c.textContent))")

    def download(self, selector):
        with self.page.expect_download() as waiting:
            self.page.click(selector)
        return waiting.value.path().read_bytes()
