"""The manual's examples run, its links resolve, and its references match the code."""

import contextlib
import io
import re
import shlex
import shutil
import subprocess
import sys

import pandas as pd
import pytest

import slidcli
from slidcli.config.load import ConfigSource
from slidcli.features.neural import checkpoint
from tests.helpers import DEMO_DIRECTORY, REPOSITORY_ROOT, WHISPER_TINY_OPTIONS, invoke_cli

DOCS_DIRECTORY = REPOSITORY_ROOT / "docs"
PAGE_PATHS = [REPOSITORY_ROOT / "README.md", *sorted(DOCS_DIRECTORY.glob("*.md"))]
DEMO_CLIPS_PER_SPEAKER = 8
CORPUS_CLIPS_PER_SPEAKER = 4
EXAMPLE_CLIP = "fr/june/agent-pass.flac"


def read_code_blocks(page_path, language):
    return re.findall(rf"```{language}\n(.*?)```", page_path.read_text("utf-8"), re.DOTALL)


def read_prose(page_path):
    """Return the text of `page_path` without its fenced code blocks."""
    return re.sub(r"```.*?```", "", page_path.read_text("utf-8"), flags=re.DOTALL)


def read_command_arguments(page_path, program):
    """Return the arguments of each line that runs `program` in the sh blocks of `page_path`."""
    lines = "".join(read_code_blocks(page_path, "sh")).splitlines()
    commands = [shlex.split(line.partition(" > ")[0], comments=True) for line in lines]
    return [command[1:] for command in commands if command[:1] == [program]]


def read_local_links(page_path):
    """Return the target path and the anchor, which may be empty, of each relative link."""
    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", read_prose(page_path))
    return [(page_path.parent / (target or page_path.name), anchor) for target, anchor in links]


def read_anchors(page_path):
    """Return the anchors that GitHub generates for the headings of `page_path`."""
    headings = re.findall(r"^#+ (.+)$", read_prose(page_path), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def parametrise_pages(is_selected=lambda page_path: True):
    """Return a decorator that runs a test for each `page_path` that satisfies `is_selected`."""
    page_paths = [page_path for page_path in PAGE_PATHS if is_selected(page_path)]
    return pytest.mark.parametrize("page_path", page_paths, ids=lambda page_path: page_path.stem)


def copy_demo_subset(directory):
    """Copy `EXAMPLE_CLIP` and the first clips of each demo speaker, and write their manifest."""
    rows = pd.read_csv(DEMO_DIRECTORY / "manifest.csv")
    rows = rows.groupby("speaker").head(DEMO_CLIPS_PER_SPEAKER)
    for path in [*rows["path"], EXAMPLE_CLIP]:
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(DEMO_DIRECTORY / path, directory / path)
    rows.to_csv(directory / "manifest.csv", index=False)


@pytest.fixture(scope="module")
def template_directory(tmp_path_factory):
    """A checkout with a subset of the demo, its trained models, a small corpus and a recording."""
    directory = tmp_path_factory.mktemp("checkout")
    shutil.copytree(REPOSITORY_ROOT / "configs", directory / "configs")
    copy_demo_subset(directory / "data/demo")
    for speaker_directory in DEMO_DIRECTORY.glob("*/*/"):
        target_directory = directory / "my_corpus" / speaker_directory.relative_to(DEMO_DIRECTORY)
        target_directory.mkdir(parents=True)
        for audio_path in sorted(speaker_directory.glob("*.flac"))[:CORPUS_CLIPS_PER_SPEAKER]:
            shutil.copy(audio_path, target_directory)
    shutil.copy(DEMO_DIRECTORY / EXAMPLE_CLIP, directory / "new.wav")
    result = invoke_cli("train", "--config", directory / "configs/demo.yaml", "--jobs", "1")
    assert result.exit_code == 0, result.output
    return directory


@pytest.fixture
def checkout(template_directory, tmp_path, monkeypatch):
    """A copy of the template as the working directory, so that no page depends on another."""
    shutil.copytree(template_directory, tmp_path, symlinks=True, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    # whisper-tiny replaces the default checkpoint, which is a download of 1 GB.
    tiny_checkpoint = checkpoint.locate_checkpoint(WHISPER_TINY_OPTIONS["checkpoint"], None)
    monkeypatch.setattr(
        "slidcli.features.neural.pretrained.locate_checkpoint", lambda *_: tiny_checkpoint
    )


@pytest.mark.slow
@pytest.mark.network
@pytest.mark.usefixtures("checkout")
@parametrise_pages(lambda page_path: read_command_arguments(page_path, "slid"))
def test_slid_commands_succeed(page_path):
    for arguments in read_command_arguments(page_path, "slid"):
        result = invoke_cli(*arguments)
        assert result.exit_code == 0, f"slid {shlex.join(arguments)}\n{result.output}"


@pytest.mark.slow
@pytest.mark.network
@pytest.mark.usefixtures("checkout")
@parametrise_pages(lambda page_path: read_code_blocks(page_path, "python"))
def test_python_examples_run(page_path):
    for source in read_code_blocks(page_path, "python"):
        with contextlib.redirect_stdout(io.StringIO()) as stdout:
            exec(source, {})
        assert bool(stdout.getvalue()) == ("print(" in source), source


@parametrise_pages(lambda page_path: read_command_arguments(page_path, "make"))
def test_make_targets_exist(page_path):
    makefile_text = (REPOSITORY_ROOT / "Makefile").read_text("utf-8")
    phony_targets = re.search(r"\.PHONY:(.*?)\n\.", makefile_text, re.DOTALL)[1].split()
    script_targets = [f"reproduce-{path.stem}" for path in REPOSITORY_ROOT.glob("reproduce/*.py")]
    documented_targets = {arguments[0] for arguments in read_command_arguments(page_path, "make")}
    assert documented_targets <= {*phony_targets, *script_targets}


@pytest.mark.parametrize(
    "page_name",
    ["auditing", "comparing", "config", "corpus", "methods", "networks", "servers", "tutorial"],
)
def test_yaml_examples_are_valid_configs(page_name, tmp_path):
    config_path = tmp_path / "example.yaml"
    for yaml_text in read_code_blocks(DOCS_DIRECTORY / f"{page_name}.md", "yaml"):
        corpus_section = "" if "corpus:" in yaml_text else "corpus: {path: x}"
        config_path.write_text(yaml_text + corpus_section, encoding="utf-8")
        assert ConfigSource.from_file(config_path).build_config().name == "example"


@parametrise_pages()
def test_link_targets_exist(page_path):
    missing_paths = [path for path, _ in read_local_links(page_path) if not path.exists()]
    assert missing_paths == []


@parametrise_pages()
def test_link_anchors_exist(page_path):
    broken_links = [
        f"{path.name}#{anchor}"
        for path, anchor in read_local_links(page_path)
        if anchor and anchor not in read_anchors(path)
    ]
    assert broken_links == []


@pytest.mark.slow
def test_option_reference_is_up_to_date(tmp_path):
    generated_path = tmp_path / "options.md"
    script_path = REPOSITORY_ROOT / "scripts/generate_option_reference.py"
    subprocess.run([sys.executable, script_path, generated_path], check=True)
    committed_text = (DOCS_DIRECTORY / "options.md").read_text("utf-8")
    assert committed_text == generated_path.read_text("utf-8"), "Run `make docs`."


def test_every_option_has_description():
    lines = (DOCS_DIRECTORY / "options.md").read_text("utf-8").splitlines()
    assert [line for line in lines if line.endswith("|  |")] == []


@pytest.mark.parametrize("public_name", slidcli.__all__)
def test_public_name_has_docstring(public_name):
    docstring = getattr(slidcli, public_name).__doc__
    assert docstring
    # A dataclass without a docstring gets its signature as `__doc__`.
    assert not docstring.startswith(public_name)


@pytest.mark.parametrize("public_name", slidcli.__all__)
def test_python_page_names_every_public_member(public_name):
    page_text = (DOCS_DIRECTORY / "python.md").read_text("utf-8")
    public_object = getattr(slidcli, public_name)
    member_names = [*vars(public_object), *getattr(public_object, "__dataclass_fields__", [])]
    undocumented_names = [
        name
        for name in [public_name, *member_names]
        if not name.startswith("_") and not re.search(rf"`(slidcli\.)?{name}[`(]", page_text)
    ]
    assert undocumented_names == []
