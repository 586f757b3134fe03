"""MkDocs hooks that bring in the files outside docs/, so that one link works in a checkout and on the site."""

import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
OUTSIDE = ("CHANGELOG.md", "LICENSE", "benchmarks/README.md", "examples/*.py")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    sources = {path.relative_to(ROOT).as_posix(): path for pattern in OUTSIDE for path in ROOT.glob(pattern)}
    for name, path in (sources | {"index.md": ROOT / "README.md"}).items():
        files.append(File.generated(config, name, abs_src_path=str(path)))
    return files


def on_page_markdown(markdown: str, **_: object) -> str:
    """On the site, docs/ and the root of the checkout are one folder."""
    return re.sub(r"\]\((docs/|\.\./(?!docs/))", "](", markdown).replace("](../docs/", "](../")
