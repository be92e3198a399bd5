# SPDX-License-Identifier: GPL-2.0-or-later
"""--help, --version, the manual pages and shell completion."""

import re
import shlex

import pytest
from product import PMCCTL, PMCD, pmcctl, run


def commands():
    listed = pmcctl("--help").stdout.split("Subcommands:")[1].split("Examples:")[0]
    return re.findall(r"^  ([a-z]+) ", listed, re.MULTILINE)


def helps():
    yield PMCD, run(PMCD, "--help").stdout
    for words in [[]] + [[command] for command in commands()]:
        yield PMCCTL, pmcctl(*words, "--help").stdout


def test_both_programs_are_of_one_release():
    release = re.fullmatch(r"pmcd (\d+\.\d+\.\d+)\n", run(PMCD, "--version").stdout)[1]
    assert pmcctl("--version").stdout == f"pmcctl {release}\n"


def test_every_help_has_examples_and_is_all_in_the_manual_page():
    assert {"start", "record", "report"} < set(commands())
    pages = {}
    for program in (PMCD, PMCCTL):
        page = run("groff", "-man", "-ww", "-Tutf8", "-P-cbou", input=run(program, "--man-page").stdout)
        assert page.stderr == ""
        pages[program] = " ".join(page.stdout.split())
    for program, text in helps():
        options, examples = text.split("\nExamples:\n")
        assert program.name in examples, text
        for flag in re.findall(r"--[a-z-]+", options):
            assert flag in pages[program]
        assert " ".join(examples.split()) in pages[program]


@pytest.mark.parametrize("program, typed, offered", [
    (PMCCTL, ["sta"], {"start", "stat", "status"}),
    (PMCCTL, ["report", "--si"], {"--since"}),
    (PMCCTL, ["record", "--si"], set()),
    (PMCCTL, ["report", "--format", ""], {"text", "json", "csv"}),
    (PMCCTL, ["status", "--format", "=", "j"], {"json"}),
    (PMCCTL, ["record", "-o", "pro"], {"profiles"}),
    (PMCD, ["--config", "pro"], {"profiles", "profile.toml"}),
    (PMCD, ["--start", "--backend", "k"], {"kernel"}),
])
def test_bash_completes(tmp_path, program, typed, offered):
    (tmp_path / "profiles").mkdir()
    (tmp_path / "profile.toml").touch()
    script = f"""{run(program, "--completion", "bash").stdout}
        COMP_WORDS=({shlex.join([program.name, *typed])}) COMP_CWORD={len(typed)}
        $(complete -p {program.name} | cut -d ' ' -f 3)
        echo "${{COMPREPLY[@]}}" """
    assert set(run("bash", "-c", script, cwd=tmp_path).stdout.split()) == offered


def test_zsh_completes(tmp_path):
    for program in (PMCD, PMCCTL):
        (tmp_path / f"_{program.name}").write_text(run(program, "--completion", "zsh").stdout)
    # Each line is completed and then run, by a function that prints it.
    script = r"""
        zmodload zsh/zpty
        zpty shell zsh -f -i
        zpty -w shell "fpath=($PWD \$fpath); autoload compinit; compinit -u -D; bindkey -e"
        zpty -w shell 'pmcd pmcctl() { echo "$0 $*" >>lines }'
        zpty -w shell $'pmcctl rec\t--backend=ke\t--fre\t99'
        zpty -w shell $'pmcd --backend ti\t--fore\t'
        zpty -w shell exit
        zpty -r shell >/dev/null
        cat lines"""
    assert run("zsh", "-f", "-c", script, cwd=tmp_path).stdout.splitlines() == [
        "pmcctl record --backend=kernel --frequency=99", "pmcd --backend timer --foreground"]
