"""Every example, and every python and sh block in the README and the docs, must run.

A page's blocks run in order in one scratch folder: the demo's for the README, and otherwise one that starts with
`wings/`, `new/` and `wings.gparts`. Its Python blocks share their names.
A block is left out if `<!-- not run: reason -->` is the line above it.
"""

import os
import pkgutil
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import napari_gabor_parts as gp

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
MANUAL = sorted(ROOT.glob("docs/*.md"))
PAGES = [README, ROOT / "CHANGELOG.md", *MANUAL]
FIGURES = {path.name for path in ROOT.glob("docs/images/*") if path.name.startswith(("method-", "overview"))}
BASH = shutil.which("bash")
BLOCK = re.compile(r"^(<!-- not run: [^\n]+ -->\n+)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)")
HEADING = re.compile(r"^#+ (.+)$", re.MULTILINE)


def page_as_script(page):
    steps = ["import subprocess as _subprocess"]
    for left_out, language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python" and not left_out:
            steps.append(code)
        elif language in ("sh", "bash") and not left_out:
            steps.append(f"_subprocess.run([{BASH!r}, '-ec', {code!r}], check=True)")
    return "\n".join(steps) if len(steps) > 1 else None


def case(path, script):
    """A test's parameters. A script that opens napari needs a window, and must not wait for a user."""
    if re.search(r"^import napari$", script, re.MULTILINE):
        script = f"import napari; napari.run = lambda: None\n{script}"
        return pytest.param(script, id=path.name, marks=pytest.mark.window)
    return pytest.param(script, id=path.name)


def run(script, folder):
    if not BASH and "_subprocess.run" in script:
        pytest.skip("the page's commands need bash")
    (folder / "script.py").write_text(script, encoding="utf-8")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=folder, env=environment, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_code_in_the_readme_runs_after_the_demo(cli, tmp_path):
    assert cli("demo", "--no-window", "-o", tmp_path).code == 0
    run(page_as_script(README), tmp_path)


@pytest.mark.parametrize("script", [case(page, script) for page in MANUAL if (script := page_as_script(page))])
def test_the_code_on_a_page_runs(script, sample_path, unseen_path, model_path, tmp_path):
    shutil.copytree(sample_path.parent, tmp_path / "wings")
    shutil.copytree(unseen_path.parent, tmp_path / "new")
    if "-o wings.gparts" not in script:  # `train` replaces no model but its own
        shutil.copy(model_path, tmp_path)
    run(script, tmp_path)


@pytest.mark.parametrize(
    "script", [case(path, path.read_text(encoding="utf-8")) for path in sorted(ROOT.glob("examples/*.py"))]
)
def test_an_example_runs(script, tmp_path):
    run(script, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for name, anchor in LINK.findall(BLOCK.sub("", page.read_text(encoding="utf-8"))):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = HEADING.findall(target.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_figures_can_be_drawn_again(tmp_path):
    subprocess.run([sys.executable, ROOT / "docs/make_figures.py", tmp_path], check=True)
    assert {path.name for path in tmp_path.iterdir()} == FIGURES


@pytest.mark.window
def test_the_screenshots_can_be_taken_again(tmp_path):
    subprocess.run([sys.executable, ROOT / "docs/make_images.py", tmp_path], check=True, timeout=600)
    screenshots = {path.name for path in ROOT.glob("docs/images/*")} - FIGURES
    assert {path.name for path in tmp_path.iterdir()} == screenshots


@pytest.mark.parametrize("name", ["method.md", "architecture.md"])
def test_the_functions_that_a_page_names_exist(name):
    modules = "|".join(module.name for module in pkgutil.iter_modules(gp.__path__))
    text = (ROOT / "docs" / name).read_text(encoding="utf-8")
    dotted = set(re.findall(rf"`((?:{modules})(?:\.\w+)+)`", text)) - {"model.json"}
    assert len(dotted) > 10
    for path in dotted:
        pkgutil.resolve_name(f"{gp.__name__}.{path}")


def test_the_manual_uses_only_public_names_and_the_reference_has_them_all():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    assert set(re.findall(r"\bgp\.(\w+)", manual)) <= set(gp.__all__)
    assert set(re.findall(rf"^::: {gp.__name__}\.(\w+)$", manual, re.MULTILINE)) >= set(gp.__all__)


def test_the_changelog_starts_with_this_version_and_its_fixtures_exist():
    changelog = (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    releases = [heading for heading in HEADING.findall(changelog)[1:] if heading[0].isdigit()]
    assert releases[0] == project["version"]
    fixtures = re.findall(r"\| \d \| `(.+)` \|$", changelog, re.MULTILINE)
    assert fixtures
    assert [name for name in fixtures if not (ROOT / "tests/fixtures" / name).exists()] == []


def test_nothing_tells_a_user_to_install_the_project_by_name():
    # It is not on PyPI, so that name would fetch nothing, or a stranger's package.
    by_name = re.compile(r"install\W+napari.gabor.parts")
    files = [*PAGES, *ROOT.glob("src/**/*.py")]
    assert [path.name for path in files if by_name.search(path.read_text(encoding="utf-8"))] == []
