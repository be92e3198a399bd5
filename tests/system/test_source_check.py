# SPDX-License-Identifier: GPL-2.0-or-later
"""annotate shows source only if it is that of the build, whatever its date."""

import json
import os

import pytest
from made_up import Samples, make_store
from product import ROOT, pmcctl, run
from programs import compile_c, functions_named

SOURCE = """\
#define GETTER(name, value) int get_##name(void) { return value; }
#define renamed library_prefix_renamed

GETTER(answer, 42)

int renamed(void) { return 1; }

// Adds them up.
int
solve(int count) {
  int sum = 0;

  for (int turn = 0; turn < count; ++turn) {
    sum += turn * get_answer();
  }
  return sum;
}

int main(void) {
  return solve(renamed());
}
"""
EDITS = {
    "a comment on top": "// Licence\n" + SOURCE,
    "code on top": "int a;\nint b;\nint c;\n" + SOURCE,
    "a line less": SOURCE.replace("// Adds them up.\n", ""),
    "a line in the body": SOURCE.replace("  return sum;", "  sum /= 2;\n  return sum;"),
    "cut short": SOURCE[: SOURCE.index("int main")],
    "another file": "int other(int value) { return value; }\n" * 30,
}
COMPILERS = ["gcc -g", "gcc -gdwarf-4", "gcc -g -gsplit-dwarf", "gcc -g -flto"]
CLANG = run(ROOT / "scripts/newest", "clang").stdout.strip()
COMPILERS += [f"{CLANG} -gdwarf-4", f"{CLANG} -g -gz"]


def sampled(folder, compiler):
    words = compiler.split()
    program = compile_c(folder, {"solver.c": SOURCE}, words[0], words[1:])
    return make_store(folder / "store", [Samples(functions_named(program, "solve"))])


def shown(store, *flags, function="solve"):
    """The source lines that are shown, by number, and the warnings about source."""
    result = json.loads(pmcctl("annotate", function, "--dir", store, "--format", "json", *flags).stdout)
    lines = {each["line"]: each["source"] for each in result["instructions"] if each["source"] is not None}
    return lines, [warning for warning in result["warnings"] if "--source-dir" in warning]


def assert_whole(store, *flags):
    lines, warnings = shown(store, *flags)
    assert warnings == [] and {11, 13, 14, 16} <= set(lines)
    assert all(text == SOURCE.splitlines()[number - 1] for number, text in lines.items())


@pytest.mark.parametrize("compiler", COMPILERS)
def test_only_the_builds_own_source_is_shown(tmp_path, compiler):
    store = sampled(tmp_path, compiler)
    source = tmp_path / "solver.c"
    os.utime(source, (0, 2**32))
    assert_whole(store)
    for edit, text in EDITS.items():
        source.write_text(text)
        os.utime(source, (0, 1))
        lines, warnings = shown(store)
        assert lines == {} and f"{source} does not match the build" in warnings[0], edit
    source.write_bytes(SOURCE.replace("\n", "\r\n").encode())
    assert_whole(store)


def test_a_checksum_tells_of_any_edit(tmp_path):
    store = sampled(tmp_path, f"{CLANG} -gdwarf-5")
    (tmp_path / "solver.c").write_text(SOURCE.replace("sum = 0", "sum = 1"))
    lines, warnings = shown(store)
    assert lines == {} and "MD5" in warnings[0]


def test_the_search_goes_on_past_a_file_that_does_not_match(tmp_path):
    store = sampled(tmp_path, "gcc -g")
    (tmp_path / "newer").mkdir()
    (tmp_path / "newer/solver.c").write_text(EDITS["a comment on top"])
    assert_whole(store, "--source-dir", tmp_path / "newer")
