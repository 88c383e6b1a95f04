"""The manual's links lead somewhere, and its reference says what the program does."""

import re

from conftest import ROOT
from manual import REFERENCE, renewed


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def check_links(folder):
    pages = [folder / "README.md", *folder.glob("docs/**/*.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\(([^):]+)\)", prose(page))]
    assert len(links) > len(pages)
    for page, link in links:
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (page.name, link)


def test_every_link_leads_to_a_file_and_its_heading():
    check_links(ROOT)


def test_the_reference_is_current():
    stale = [page.name for page in REFERENCE.glob("*.md") if page.read_text() != renewed(page)]
    assert stale == [], "run `make reference`"


def test_the_index_and_the_site_list_every_page():
    pages = {str(page.relative_to(ROOT / "docs")) for page in ROOT.glob("docs/*/*.md")}
    for listing in ("docs/README.md", "mkdocs.yml"):
        listed = re.findall(r"[\w-]+/[\w-]+\.md", (ROOT / listing).read_text())
        assert pages <= set(listed), listing
