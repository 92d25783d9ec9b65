"""A Sphinx extension that runs the examples and shows what they print and draw.

A page's ``python`` blocks run in order, in one namespace and an empty folder. So do its
``console`` blocks, whose lines are ``$ superlearner ...`` commands. Below each block come its
output and its pictures: the figures that it opened, or the PNG files that its commands wrote.
Fence a block as ``py`` or ``sh`` to show it without running it.

``make docs`` runs every page and the README; ``make docs PAGES=importance,README`` only those.
"""

import shlex
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib
from docutils import nodes
from markdown_it import MarkdownIt

matplotlib.use("agg")


def run_python(source, namespace, page):
    from matplotlib import pyplot

    exec(compile(source, f"<example in {page}>", "exec"), namespace)
    for number in pyplot.get_fignums():
        pyplot.figure(number).savefig(f"figure-{len(list(Path().iterdir()))}.png", dpi=130)
    pyplot.close("all")


def run_console(source, namespace, page):
    from vim.cli import main

    for line in source.replace("\\\n", " ").splitlines():
        words = shlex.split(line, comments=True)
        if words[:2] != ["$", "superlearner"]:
            raise ValueError(f"{page}: {line!r} is not a superlearner command. Fence it as sh.")
        with redirect_stderr(sys.stdout):  # As a terminal shows them, together.
            main(words[2:], standalone_mode=False)


RUNNERS = {"python": run_python, "console": run_console}


def run_page(blocks, page):
    """For each (language, source): what it printed, and the bytes of its pictures."""
    namespace, results = {"__name__": "__main__"}, []
    with TemporaryDirectory() as folder, chdir(folder):
        for language, source in blocks:
            with redirect_stdout(StringIO()) as printed:
                RUNNERS[language](source, namespace, page)
            files = sorted(Path().glob("*.png"))
            # A figure that the example saved itself is also still open; show it once.
            shown = [f for f in files if language == "console" or f.stem.startswith("figure-")]
            results.append((printed.getvalue().rstrip(), [file.read_bytes() for file in shown]))
            for file in files:
                file.unlink()
    return results


def wanted(app, page):
    return not app.config.pages or page in app.config.pages.split(",")


def illustrate(app, doctree):
    page = app.env.docname
    if not wanted(app, page):
        app.env.note_reread()
        return
    blocks = [b for b in doctree.findall(nodes.literal_block) if b.get("language") in RUNNERS]
    results = run_page([(block["language"], block.astext()) for block in blocks], page)
    for number, (block, (printed, pictures)) in enumerate(zip(blocks, results, strict=True)):
        below = [nodes.literal_block(printed, printed, language="text")] if printed else []
        for count, picture in enumerate(pictures):
            uri = f"_build/figures/{page}-{number}-{count}.png"
            path = app.srcdir / uri
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(picture)
            below.append(nodes.image(uri=f"/{uri}", alt="The plot drawn by the example above"))
        block.parent.insert(block.parent.index(block) + 1, below)


def run_readme(app):
    if wanted(app, "README"):
        tokens = MarkdownIt().parse((app.srcdir.parent / "README.md").read_text("utf-8"))
        run_page([(t.info, t.content) for t in tokens if t.info in RUNNERS], "README")


def setup(app):
    app.add_config_value("pages", "", "")
    app.connect("builder-inited", run_readme)
    app.connect("doctree-read", illustrate, priority=100)  # Before Sphinx collects the images.
    return {"parallel_read_safe": True}
