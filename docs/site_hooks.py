"""MkDocs hooks that bring in the files outside docs/, and the command line's help."""

import re
import subprocess
import sys
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
OUTSIDE = ("CHANGELOG.md", "LICENSE", "benchmarks/README.md", "examples/*.py")
HELP = "<!-- the site adds the help of every command here -->"


def on_files(files: Files, config: MkDocsConfig) -> Files:
    sources = {path.relative_to(ROOT).as_posix(): path for pattern in OUTSIDE for path in ROOT.glob(pattern)}
    for name, path in (sources | {"index.md": ROOT / "README.md"}).items():
        files.append(File.generated(config, name, abs_src_path=str(path)))
    return files


def on_page_markdown(markdown: str, **_: object) -> str:
    if HELP in markdown:
        markdown = markdown.replace(HELP, commands_help())
    # On the site, docs/ and the root of the checkout are one folder.
    return re.sub(r"\]\((docs/|\.\./(?!docs/))", "](", markdown).replace("](../docs/", "](../")


def commands_help() -> str:
    """A section for each command, with what its `--help` says."""
    command = [sys.executable, "-m", "typer", "napari_gabor_parts.cli", "utils", "docs", "--name", "gabor-parts"]
    page = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return page[page.index("\n## ") :].replace("\n## ", "\n### ")
