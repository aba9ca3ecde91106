"""`wengert explain`: what it reads, what it refuses, and what it prints."""

import io
import json
import math
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies as st

from wengert._cli import main
from wengert._cli.formulas.expressions import MAX_NESTING
from wengert._cli.formulas.functions import ARITY
from wengert._cli.formulas.program import MAX_OPERATIONS, read_program
from wengert._cli.formulas.source import MAX_CHARACTERS, FormulaError, SourceText, read_source

CLASSIC = "c = a+b; d = b+1; e = c*d"
x, y, z = 0.7, 1.3, 2.9
XYZ = f"x={x} y={y} z={z}"


@pytest.fixture(autouse=True)
def in_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def explain(capsys):
    return lambda *words: (main(["explain", *words]), *capsys.readouterr())


@pytest.fixture
def result(explain):
    def parsed(*words):
        status, printed, errors = explain(*words, "--json")
        assert status == 0, errors
        return json.loads(printed, parse_constant=pytest.fail)

    return parsed


@pytest.fixture
def refusal(explain):
    def lines(*words):
        status, printed, errors = explain(*words)
        assert (status, printed) == (2, "")
        return errors.splitlines()

    return lines


def test_json_of_the_classic_example(result):
    found = result(CLASSIC, "a=2", "b=3")
    assert found["values"] == {"a": 2, "b": 3, "c": 5, "d": 4, "e": 20}
    edges = {(edge["from"], edge["to"]): edge["derivative"] for edge in found["edges"]}
    assert edges == {("a", "c"): 1, ("b", "c"): 1, ("b", "d"): 1, ("c", "e"): 4, ("d", "e"): 5}
    assert found["forward"]["b"] == {"a": 0, "b": 1, "c": 1, "d": 1, "e": 9}
    assert found["reverse"]["e"] == {"a": 4, "b": 9, "c": 4, "d": 5, "e": 1}
    paths = {"".join(path["nodes"]): path["product"] for path in found["paths"]["e"]["b"]}
    assert paths == {"bce": 4, "bde": 5}
    assert found["jacobian"] == {"e": {"a": 4, "b": 9}}


MEANINGS = [
    (x**2, "x^2", "x**2", "x²", "ｘ＾２", "xˆ2", "x^{2}", "x^(2)", "𝑥²", "x⁽²⁾", "pow(x,2)", "x x"),
    (x**23, "x²³"),
    (1 / x, "x⁻¹", "x^-1", "1÷x", "1∕x", r"\frac{1}{x}", "x^−1"),
    (x**0.5, "√x", "√(x)", "x⁰.⁵", "x^½", "Sqrt[x]", r"\sqrt{x}", "np.sqrt(x)"),
    (x**2 * y, "x²y", "x^2 y", "x^2*y", "x^2(y)"),
    (x ** (y + 1), "xʸ⁺¹"),
    (-(x**2), "-x^2", "−x²", "–x**2", "+-x^2"),
    (x ** (y**z), "x^y^z"),
    (x - y - z, "x-y-z", "x — y ‐ z", "x -\n y -\n z", "(x\n - y\n - z)", "x \\\n - y - z"),
    (x / y / z, "x/y/z", "x/(y z)"),
    (x / 2, "½x", "1/2*x", "(1/2)x", ".5x", "5e-1x", "5×10⁻¹x", "x^1/2", "٠٫٥x"),
    (
        2 * x,
        "2x",
        "2 x",
        "2×x",
        "2·x",
        "2⋅x",
        "2∗x",
        "2.x",
        "２ｘ",
        "2\u2062x",
        "2✖\ufe0fx",
        r"$2\cdot x$",
    ),
    (x + 2, "x\xa0+\u202f2", "x\u200b+\u20602", "\ufeffx+2", "\u200ex\t+\u30002", "x+2 # two; y="),
    ((x + y) * (y + 1), "(x+y)(y+1)", "（x＋y）（y＋1）", "[x+y]{y+1}", r"\left(x+y\right)(y+1)"),
    (x * (y + 1) ** 2, "x(y+1)^2"),
    (1000 * x, "1_000x", "1E3x", "1e+3*x"),
    (2 * math.pi * x, "2πx", "2pi x", "2*math.pi*x", r"2\pi x"),
    (2 * math.e - x, "2e-x"),
    (math.exp(-x), "e^-x", "exp(-x)", "e⁻ˣ", "EXP(-x)"),
    (math.log(x), "ln(x)", "ln x", "log(x)", "ln|x|"),
    (math.log2(x), "log₂(x)", "log_2(x)", "log_{2}(x)", "log₂x"),
    (math.sin(x) ** 2, "sin²(x)", "sin^2(x)", "sin(x)^2", "sin²x"),
    (math.sin(x) * math.cos(y) + 1, "sin x cos y + 1", "sin x · cos y + 1", "sin(x)cos(y)+1"),
    (2 * abs(x - abs(-y)), "2|x-|-y||", "2abs(x-y)"),
    (max(x, y) + 1, "max(x,y) + min(1,5)"),
]


@pytest.mark.parametrize(
    ("formula", "value"), [(form, value) for value, *forms in MEANINGS for form in forms]
)
def test_what_a_form_means(result, formula, value):
    assert result(f"out = {formula}", XYZ)["values"]["out"] == pytest.approx(value, rel=1e-14)


@pytest.mark.parametrize("name", ARITY)
def test_each_function_and_its_slope(result, torch, name):
    at = [1.7 if name == "acosh" else 0.6, 0.4][: ARITY[name]]
    inputs = [torch.tensor(number, dtype=torch.float64, requires_grad=True) for number in at]
    expected = getattr(torch.nn.functional if name == "softplus" else torch, name)(*inputs)
    expected.backward()
    names = "ab"[: len(at)]
    found = result(f"y = {name}({','.join(names)})", *map("{}={}".format, names, at))
    assert found["values"]["y"] == pytest.approx(expected.item(), rel=1e-12)
    assert list(found["jacobian"]["y"].values()) == pytest.approx([i.grad.item() for i in inputs])


@pytest.mark.parametrize(
    ("command", "jacobian"),
    [
        ("-x^2 x=-3", {"y": {"x": 6}}),
        ("x*y x = 2 y =3", {"f": {"x": 3, "y": 2}}),
        ("x*y 'x = 2, y = −1/2'", {"f": {"x": -0.5, "y": 2}}),
        ("x*y x=2, y=3", {"f": {"x": 3, "y": 2}}),
        ("'x = 2; y = x^2'", {"y": {"x": 4}}),
        ("'x = 2; y = x^2' x=5", {"y": {"x": 10}}),
        ("'e = c*c; c := a+1' a=1", {"e": {"a": 4}}),
        ("'c = a+1; e = c*c; c' a=1", {"c": {"a": 1}, "e": {"a": 4}}),
        ("'2a, 3a' a=1", {"y1": {"a": 2}, "y2": {"a": 3}}),
        ("x x=1", {"y": {"x": 1}}),
        ("'p = x; q = x; r = 2x' x=1", {"p": {"x": 1}, "q": {"x": 1}, "r": {"x": 2}}),
        ("'f(x, t) = x t; g = 2f(x,t)' x=1 t=3", {"g": {"x": 6, "t": 2}}),
        ("w₁x₁ w1=2 x₁=3", {"y": {"w1": 3, "x1": 2}}),
        ("x₁₂² x_12=3", {"y": {"x_12": 6}}),
        ("'面积 = πλάτος·высота' πλάτος=2 высота=3", {"面积": {"πλάτος": 3, "высота": 2}}),
        ("'ŷ = 2लंबाई' लंबाई=1", {"ŷ": {"लंबाई": 2}}),
        ("2e\u0301 é=1", {"y": {"é": 2}}),
        ("'max*e + pi + σ(e)' max=2 e=3 pi=4 σ=0", {"y": {"max": 3, "e": 2, "pi": 1, "σ": 3}}),
        ("'x = 2e-3; e = 1e-3 x x'", {"e": {"x": 4e-6}}),
        ("'d = 5e-1x; e = 2e+0d' x=1", {"e": {"x": 1}}),
        ("'lambda*__import__' lambda=2 __import__=3", {"y": {"lambda": 3, "__import__": 2}}),
        ("—mode forward x^2 –wrt ｘ x=3", {"y": {"x": 6}}),
    ],
)
def test_inputs_and_outputs(result, command, jacobian):
    assert result(*shlex.split(command))["jacobian"] == jacobian


@pytest.mark.parametrize(
    ("marked", "advice"),
    [
        ("1/2«x»", "(a/b)*c or a/(b*c)"),
        ("x/2«(»y+1)", "ambiguous"),
        ("e^2«x»", "a^(b*c)"),
        ("x²«^»3", "power of a power"),
        ("«xy» + 1", "write x*y"),
        ("«sinx»", "write sin(x)"),
        ("sin 2«x»", "brackets"),
        ("sin x«^»2", "brackets"),
        ("sin x «/» 2", "brackets"),
        ("sin«⁻»¹(x)", "asin(x) or 1/sin(x)"),
        ("«sin» + x", "is a function"),
        ("√2«x»", "where the root ends"),
        ("1«,»5*x", "write 1.5"),
        ("(1«,»500*x)", "or 1500"),
        ("sin(0«,»5)*x", "write 0.5"),
        ("1 «000»*x", "operator is missing"),
        ("1.2«.3»*x", "operator is missing"),
        ("1«½»x", "operator is missing"),
        ("x«[»1]", "no indexing"),
        ("e = x; f = «2e-3»*e", "2*10^-3 or 2*e-3"),
        ("«x₁» + x1 + x_1", "x1 or x_1"),
        ("«log(x, 2)»", "takes 1 argument, not 2"),
        ("x + «*» y", "a number or a name is missing"),
        ("«(»x + y", "never closed"),
        ("x + y«)»", "closes nothing"),
        ("(x«]»", "does not close"),
        ("x «==» y", "one ="),
        ("x «//» 2", "comment"),
        ("x + y «=» 2", "left of ="),
        ("x«°»", "radians"),
        ("x + «①»", "U+2460"),
        ("«1e999»*x", "too large"),
        ("c = x; «c» = y", "defined twice"),
        ("«x» = x + 1", "both a value and a formula"),
        ("«c» = c + x", "depends on itself"),
        ("«c» = d; d = e; e = c*x", "through d, e"),
        ("f(x) = x^2; g = «f»(2)", "other arguments"),
        ("«2+3»", "no variable"),
        ("w = «1/0»; w*x", "division by zero"),
        ("__import__(«'»os')", "quotes"),
    ],
)
def test_a_caret_marks_the_cause(refusal, marked, advice):
    formula = marked.replace("«", "").replace("»", "")
    start, stop = marked.index("«"), marked.index("»") - 1
    message, quoted, carets = refusal(formula, XYZ)
    assert advice in message
    assert (quoted, carets) == (f"  {formula}", " " * (2 + start) + "^" * (stop - start))


def test_carets_count_columns_not_characters(refusal):
    quoted, carets = refusal("面积\t= e\u0301\u200b/２ｘ", "x=1", "é=1")[1:]
    assert quoted == "  面积 = e\u0301/２ｘ"
    assert carets == " " * 13 + "^^"


def test_a_long_line_is_quoted_in_part(refusal):
    quoted, carets = refusal("x+" * 500 + "?" + "+x" * 500, "x=1")[1:]
    assert len(quoted) < 85
    assert quoted.index("?") == carets.index("^")


@pytest.mark.parametrize(
    ("words", "text"),
    [
        ((CLASSIC, "a=2"), "no value for b"),
        (("x+1", "х=2"), "CYRILLIC SMALL LETTER HA"),
        (("sine(x)", "x=1"), "unknown function sine: did you mean sin"),
        (("f(x)", "x=1"), "unknown function f"),
        (("",), "no formula"),
        (("# nothing\n x = 1",), "no formula"),
        (("absent.txt", "x=1"), "cannot read absent.txt"),
        (("x", "x=1", "--wrt", "q"), "not one of the inputs: x"),
        (("x", "x=1", "--seed", "0,5"), "one number for each output (y), but has 2"),
        (("x", "x=1", "-o", "absent/graph.json"), "cannot write absent/graph.json"),
        (("x", "x=1", "-o", "graph.docx"), ".html"),
        (("x", "x=1", "--mode", "up"), "invalid choice"),
        (("x", "x=1", "--jsno"), "unrecognized"),
        (("x", "x=1", "--seed"), "expected one argument"),
        ((), "required"),
        (("(" * 5000 + "x" + ")" * 5000, "x=1"), "limit of 100 levels"),
        (("+" + "-" * 5000 + "x", "x=1"), "limit of 100 levels"),
        (("x^" * 5000 + "x", "x=1"), "limit of 100 levels"),
        (("sin(" * 5000 + "x" + ")" * 5000, "x=1"), "limit of 100 levels"),
        (("x+" * (MAX_OPERATIONS + 1) + "x", "x=1"), "operations are over the limit"),
        (("x" + " " * MAX_CHARACTERS, "x=1"), "limit of 100,000 characters"),
        (("x" * 5000,), "limit of 100 characters"),
        (("x0", *(f"x{i}=1" for i in range(51))), "51 inputs"),
        (("2x;" * 51, "x=1"), "51 outputs"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_one_clear_line(refusal, words, text):
    (line,) = refusal(*words)
    assert text in line
    assert len(line) < 200


@pytest.mark.parametrize(
    ("values", "text"),
    [
        ("x=1,5", "write 1.5"),
        ("x=1 x=2", "two values"),
        ("x=2 -1", "expected name=value"),
        ("x=nan", "expected a number"),
        ("x=", "missing at the end"),
        ("x=1 --seed 1,", "expected numbers"),
        ("x=1 --seed one", "expected a number"),
    ],
)
def test_bad_values(refusal, values, text):
    assert text in refusal("x^2", *values.split())[0]


def test_input_at_the_limits_is_explained(result):
    nested = "abs(" * MAX_NESTING + "x" + ")" * MAX_NESTING
    assert result(nested, "x=-2")["jacobian"] == {"y": {"x": -1}}
    diamonds = [f"x{i + 1} = x{i} + x{i}" for i in reversed(range(40))]
    assert result(";".join(diamonds), "x0=1")["jacobian"] == {"x40": {"x0": 2**40}}
    assert result("x" + "+1" * MAX_OPERATIONS, "x=0")["values"]["y"] == MAX_OPERATIONS


@pytest.mark.parametrize(
    ("formula", "note", "marked"),
    [
        ("2 + 1/(x+1)", "division by zero gives inf", "1/(x+1)"),
        ("2ln(x) + 1", "log of -1 gives nan", "ln(x)"),
        ("x^0.5", "a fractional power of the negative number -1 gives nan", "x^0.5"),
        ("exp(-1000x)", "overflow gives inf", "exp(-1000x)"),
    ],
)
def test_a_value_that_is_not_finite_is_shown_with_its_cause(explain, formula, note, marked):
    status, printed, errors = explain(formula, "x=-1", "--json")
    assert status == 0
    assert json.loads(printed, parse_constant=pytest.fail)["values"]["x"] == -1
    carets = " " * formula.index(marked) + "^" * len(marked)
    assert errors == f"note: {note}\n  {formula}\n  {carets}\n"


def test_notes_on_what_may_be_a_slip(explain, result):
    assert explain("2x", "x=1", "z=2")[2] == "note: no formula uses z\n"
    assert result("2x", "x=1", "z=2")["jacobian"] == {"y": {"x": 2, "z": 0}}
    assert "Euler" in explain("d*e", "d=1")[2]
    assert explain("e^x", "x=1")[2] == ""


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_a_file(result, encoding, line_end):
    text = "# Größe\n\nc = a + b  # sum\n\nd = b + 1;\ne = c × d²\na = 2\n"
    Path("my formulas").write_bytes(text.replace("\n", line_end).encode(encoding))
    assert result("my formulas", "b=3")["jacobian"] == {"e": {"a": 16, "b": 56}}


IN_CP1252 = ["", "x", "x²", "a×b\n", "x²+1\n", "½µ÷é", "# coding: cp1252\nx²"]
BEYOND_CP1252 = ["θ·b\n", "α×β²", "x−1", "√x⁻¹", "2πr\r\n", "# 面积\ns = πr²"]


@pytest.mark.parametrize("text", IN_CP1252 + BEYOND_CP1252)
def test_a_short_file_is_decoded_exactly(text):
    marked = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]
    files = [text.encode(), *[f"\ufeff{text}".encode(encoding) for encoding in marked]]
    files += [text.encode(encoding) for encoding in marked[1:3] if set(text) & set("x\n")]
    if text in IN_CP1252:
        files.append(text.encode("cp1252"))
    for content in files:
        assert read_source(io.BytesIO(content), "f.txt").text == text.replace("\r", "")


def test_standard_input(result, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("x²".encode())))
    assert result("-", "x=3")["jacobian"] == {"y": {"x": 6}}


@pytest.mark.parametrize(
    ("content", "start"),
    [
        (b"c = a\r\n\r\nd = c/2a\r\n", "error: f.txt:3: this is ambiguous"),
        (b"c = (a + 1\nd = c\n", "error: f.txt:1: this ( is never closed"),
        (b"c = a +\nd = c\n", "error: f.txt:1: a number or a name is missing"),
        (b"c = a\n  - 2a\n", "error: f.txt:2: a line that begins with - is ambiguous"),
        (b"PK\3\4\0\0\0\0\xff", "error: f.txt is not a text file"),
        (b"a\x81", "error: f.txt is not a text file"),
        (b"a+" * 300_000, "error: f.txt is over the limit"),
    ],
    ids=range(7),
)
def test_a_bad_file(refusal, content, start):
    Path("f.txt").write_bytes(content)
    assert refusal("f.txt", "a=1")[0].startswith(start)


PIECES = [*"xy12.,;=+-*/^()[]{}|√²⁻⁽⁾₁½πe#\\\n _", "sin", "max", r"\frac", "f(x)", "\u200b"]


@settings(max_examples=600, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES) | st.characters(), max_size=12))
def test_any_text_is_read_or_refused(pieces):
    try:
        program = read_program(SourceText("".join(pieces)), SourceText("x=1 y=2"))
    except FormulaError as error:
        message = error.render("ascii")
    else:
        message = "read"
        for formula in program.formulas.values():
            assert sum(1 - each.arity for each in formula.postfix) == 1
    assert message.count("\n") in (0, 2)


def run_in_process_of_its_own(*words, encoding, **options):
    command = [sys.executable, "-m", "wengert", "explain", *words]
    variables = os.environ | {"PYTHONIOENCODING": encoding}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run(command, env=variables, check=False, **options)


def test_a_console_without_unicode():
    done = run_in_process_of_its_own("e = θ·b", "θ=2", "b=3", encoding="ascii")
    assert (done.returncode, done.stderr) == (0, b"")
    assert b"de/db" in done.stdout
    assert rb"\u03b8" in done.stdout
    done = run_in_process_of_its_own("θ/2b", "θ=2", "b=3", encoding="ascii")
    assert done.stderr.splitlines()[1:] == [rb"  \u03b8/2b", b"          ^"]


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_the_command_and_print_spell_out_symbols_alike(encoding):
    command = run_in_process_of_its_own("y = a·b", "a=2", "b=3", encoding=encoding)
    code = (
        "import wengert as w; g = w.explain(lambda a, b: a * b, w.tensor(2.0), w.tensor(3.0));"
        "print(g); print(g.reverse())"
    )
    variables = os.environ | {"PYTHONIOENCODING": encoding}
    printed = subprocess.check_output([sys.executable, "-c", code], env=variables)
    assert (command.returncode, command.stderr) == (0, b"")
    for output in (command.stdout, printed):
        assert b"/da" in output
        assert b"\\u" not in output


@pytest.mark.parametrize("option", ["--json", "--mode=both"])
def test_a_closed_pipe_is_quiet(option):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as closed:
        done = run_in_process_of_its_own("x^2", "x=1", option, encoding="utf-8", stdout=closed)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize(
    ("options", "shown", "hidden"),
    [
        ([], ["Forward sweep", "Reverse sweep", "b → c → e", "Jacobian"], []),
        (["--mode", "forward", "--wrt", "b"], ["d·∂c/∂b + c·∂d/∂b"], ["Reverse sweep", "∂a/∂a"]),
        (["--mode", "reverse", "--seed", "2"], ["∂L/∂c·1 + ∂L/∂d·1"], ["Forward sweep", "paths"]),
    ],
)
def test_options_choose_the_tables(explain, options, shown, hidden):
    status, printed, _ = explain(CLASSIC, "a=2", "b=3", *options)
    assert status == 0
    assert [text for text in shown + hidden if text in printed] == shown


@pytest.mark.parametrize("name", ["g.html", "g.dot", "g.json"])
def test_a_file_is_written_in_place_of_the_tables(explain, tmp_path, name):
    assert explain(CLASSIC, "a=2", "b=3", "--wrt", "b", "-o", name)[:2] == (0, "")
    assert "20" in (tmp_path / name).read_text("utf-8")


def test_symbolic_adds_the_whole_derivatives(explain, result):
    status, printed, _ = explain(CLASSIC, "a=2", "b=3", "--symbolic")
    assert (status, printed.splitlines()[-1].split(None, 1)) == (0, ["∂e/∂b", "a + 2b + 1"])
    found = result(CLASSIC, "a=2", "b=3", "--symbolic")["symbolic"]
    assert found == {"e": {"a": "b + 1", "b": "a + 2*b + 1"}}
    printed = explain("(σ(w x + b) - 1)²", "w=1", "x=2", "b=0", "--symbolic")[1]
    assert "2x·(1 - σ(u1))·(σ(u1) - 1)·σ(u1)" in printed
    assert printed.strip().splitlines()[-1].split(None, 1) == ["u1", "b + w·x"]


def test_a_nan_is_blamed_on_the_formula_that_made_it(result):
    message = result("s = x*x; r = sqrt(s); y = 0 r", "x=0")["anomaly"]
    assert "`sqrt`, at formula:1\n      r = sqrt(s)" in message
    assert "That is at formula:1\n      y = 1/x" in result("y = 1/x", "x=0")["anomaly"]


def test_formulas_are_spelled_out_for_a_console_without_unicode():
    done = run_in_process_of_its_own("y = asin(x); z = 1/x", "x=0.5", encoding="ascii")
    assert b"1/sqrt(1-x^2)" in done.stdout
    assert b"\\u" not in done.stdout
