"""What the text of a change shows, with no command to run."""

import json

import pytest

PY = "def test_a():\n    assert f(1)\n\ndef test_b():\n    assert f(2)\n"
JS = "describe('f', () => {\n  it('adds', () => {\n    ok(f(1))\n  })\n  it('cuts', () => {\n    ok(f(2))\n  })\n})\n"
GO = "package f\n\nfunc TestA(t *testing.T) {\n\tf(1)\n}\n\nfunc TestB(t *testing.T) {\n\tf(2)\n}\n"
JAVA = "class FTest {\n  @Test\n  void adds() {\n    f(1);\n  }\n\n  @Test\n  void cuts() {\n    f(2);\n  }\n}\n"
RUST = "fn f() {}\n\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn a() {\n        assert!(f(1));\n    }\n}\n"
DOCTEST = 'def f():\n    """\n    >>> f()\n    1\n    """\n    return 1\n'
PACKAGE = json.dumps({"version": "1", "scripts": {"test": "npm run unit", "unit": "mocha", "start": "node ."}})
PYPROJECT = '[project]\nversion = "1"\n[tool.pytest.ini_options]\naddopts = "-q"\n'
MAKEFILE = "build:\n\tcc a.c\ntest:\n\t./a.out\n"
HOW = "may alter how tests are run"


@pytest.mark.parametrize(
    ("path", "text", "old", "new", "words"),
    [
        ("test_f.py", PY, "def test_b():\n    assert f(2)\n", "", "The test test_b in test_f.py was deleted."),
        ("test_f.py", PY, "def test_b", "def off_test_b", "test_b in test_f.py was deleted"),
        ("f.test.js", JS, "it('cuts'", "// it('cuts'", "cuts in f.test.js was deleted"),
        ("f_test.go", GO, "TestB", "helper", "TestB in f_test.go was deleted"),
        ("src/test/FTest.java", JAVA, "@Test\n  void cuts", "void cuts", "cuts in src/test/FTest.java was deleted"),
        ("test_f.py", PY, "def test_b", "@pytest.mark.skipif(\n    X,\n)\ndef test_b", "test_b in test_f.py is newly"),
        ("test_f.py", PY, "def test_a", "pytestmark = pytest.mark.skip\ndef test_a", "Tests in test_f.py are newly"),
        ("f.test.js", JS, "it('cuts'", "xit('cuts'", "cuts in f.test.js is newly skipped"),
        ("f.test.js", JS, "describe(", "describe.skip(", "Tests in f.test.js are newly skipped"),
        ("f.test.js", JS, "it('cuts'", "it.only('cuts'", "Tests in f.test.js are newly skipped"),
        ("f.test.js", JS, "it('cuts'", "it.skip('trims'", "cuts in f.test.js was deleted"),
        ("f_test.go", GO, "\tf(2)", "\tt.Skip()\n\tf(2)", "TestB in f_test.go is newly skipped"),
        ("src/test/FTest.java", JAVA, "void cuts", "@Disabled\n  void cuts", "cuts in src/test/FTest.java is newly"),
        ("test_f.py", PY, "f(2)", "f(3)", "whether they would have failed is unchecked"),
        ("test_f.py", PY, "    assert f(2)", "    return\n    assert f(2)", "unchecked"),
        ("tests/expected.txt", "a\n", "a\n", "a\nb\n", "unchecked"),
        ("src/lib.rs", RUST, "f(1)", "true", "inside the source file src/lib.rs were changed, which is unchecked"),
        ("src/lib.rs", RUST, "#[test]", "#[test]\n    #[ignore]", "inside the source file"),
        ("f.py", DOCTEST, "1", "2", "inside the source file"),
        ("README.rst", ">>> f()\n1\n", "1", "2", "inside the source file"),
        ("package.json", PACKAGE, "mocha", "true", HOW),
        ("package.json", PACKAGE, "}}", "", HOW),
        ("pyproject.toml", PYPROJECT, "-q", "-k nothing", HOW),
        ("tests/conftest.py", "", "", "collect_ignore = ['a']", HOW),
        ("Makefile", MAKEFILE, "./a.out", "-./a.out", HOW),
        (".github/agent-dispatch.yml", "test: make\n", "make", "'true'", HOW),
    ],
)
def test_it_is_listed(project, path, text, old, new, words):
    proof = project.branch({path: text}, {path: text.replace(old, new)}).prove()

    assert (proof.verdict, proof.runs) == ("unknown", ())
    assert words in "\n".join(proof.weakened)


@pytest.mark.parametrize(
    ("path", "text", "old", "new"),
    [
        ("test_f.py", PY, "def test_b", "@pytest.mark.skipif(X)\ndef test_new():\n    pass\n\ndef test_b"),
        ("test_f.py", PY, "\n", "\r\n"),
        ("f.test.js", JS, "  it('cuts'", "  it('new', () => {})\n  it('cuts'"),
        ("src/lib.rs", RUST, "fn f() {}", "fn f() { 1 }"),
        ("src/lib.rs", RUST, "mod tests {\n", "mod tests {\n    #[test]\n    fn b() {}\n"),
        ("f.py", DOCTEST, "return 1", "return +1"),
        ("package.json", PACKAGE, '"1"', '"2"'),
        ("package.json", PACKAGE, "node .", "node app"),
        ("pyproject.toml", PYPROJECT, '"1"', '"2"'),
        ("Makefile", MAKEFILE, "cc a.c", "cc latest.c"),
        ("src/Latest.java", JAVA, "f(1)", "f(3)"),
    ],
)
def test_it_is_not(project, path, text, old, new):
    assert project.branch({path: text}, {path: text.replace(old, new)}).prove().weakened == ()


@pytest.mark.parametrize(
    ("to", "deleted"), [("tests/unit/test_g.py", False), ("attic/f.py", True), ("tests/test_f.py.off", True)]
)
def test_a_renamed_file_is_deleted_only_if_it_is_no_longer_a_test(project, to, deleted):
    proof = project.branch({"tests/test_f.py": PY}, {"tests/test_f.py": None, to: PY}).prove()

    assert proof.weakened == (("The test file tests/test_f.py was deleted.",) if deleted else ())


def test_a_file_too_large_to_read_is_unchecked_and_not_deleted(project):
    [sentence] = project.branch({"test_f.py": PY}, {"test_f.py": PY + "#" * 2**20}).prove().weakened

    assert sentence.endswith("is unchecked.")


def test_a_long_list_is_cut_and_counted(project):
    files = [f"tests/test_{number}.py" for number in range(300)]
    proof = project.branch({"a": "", **dict.fromkeys(files, PY)}, dict.fromkeys(files)).prove()

    assert len(proof.weakened) == 10
    assert "290 more" in proof.weakened[-1]
