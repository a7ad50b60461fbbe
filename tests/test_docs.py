"""The manual stays short, and its links and the pages that the project names all exist."""

import re
from importlib import import_module
from pathlib import Path

from markdown_it import MarkdownIt

CLONE = Path(__file__).resolve().parents[1]
README = CLONE / "README.md"
MANUAL = sorted(CLONE.glob("docs/**/*.md"))
MAX_WORDS = 24_000
PAGES = sorted([*CLONE.glob("*.md"), CLONE / "results/README.md", *MANUAL])
FOLDERS = ("src", "workflow", "profiles", "envs", "benchmarks", "tools", "tests")


def parsed(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them from the headings."""
    tokens = parsed(page)
    titles = (tokens[n + 1].content for n, one in enumerate(tokens) if one.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def relative_links(page):
    inline = (child for token in parsed(page) for child in token.children or ())
    targets = (child.attrGet("href") or child.attrGet("src") for child in inline)
    return [target for target in targets if target and "://" not in target]


def leads_somewhere(link, folder, page=None):
    name, _, anchor = link.partition("#")
    target = folder / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_relative_link_and_anchor_exists():
    links = [(page, link) for page in PAGES for link in relative_links(page)]
    assert links
    assert [
        (page, link) for page, link in links if not leads_somewhere(link, page.parent, page)
    ] == []


def test_every_page_that_a_file_names_exists():
    files = {*PAGES, *CLONE.iterdir(), *(f for name in FOLDERS for f in CLONE.glob(f"{name}/**/*"))}
    named = [
        (file, path.decode())
        for file in files
        if file.is_file() and file.suffix != ".pyc"
        for path in re.findall(rb"(?<![\w/])docs/[\w/-]+\.\w+(?:#[\w-]+)?", file.read_bytes())
    ]
    assert named
    assert [(file, path) for file, path in named if not leads_somewhere(path, CLONE)] == []


def test_the_readme_lists_every_page():
    listed = {CLONE / link for link in relative_links(README)}
    assert set(MANUAL) - listed == set()


def test_the_user_docs_stay_within_their_word_limit():
    pages = [README, CLONE / "CHANGELOG.md", *MANUAL]
    assert sum(len(page.read_text(encoding="utf-8").split()) for page in pages) <= MAX_WORDS


def test_the_contributors_guide_names_only_code_that_exists():
    guide = CLONE / "CONTRIBUTING.md"
    blocks = [one.content for one in parsed(guide) if one.info == "python"]
    imports = re.findall(r"^from (vidgraph\S+) import (.+)", "".join(blocks), re.MULTILINE)
    assert imports
    for module, names in imports:
        assert set(names.split(", ")) <= set(dir(import_module(module)))
