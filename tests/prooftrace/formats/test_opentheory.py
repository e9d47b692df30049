import gzip
import tarfile

import pytest

from prooftrace.formats.library import RejectedProofError, load_library, to_corpus
from prooftrace.formats.sources import open_library
from prooftrace.hol.printer import Printer
from prooftrace.problems.dataset.extraction import extract
from utils.errors import InputError

# An article is written here as words: each is one of its lines.


def listed(*items):
    return " ".join([*items, "nil", *["cons"] * len(items)])


def op(name, *arguments):
    return f'"{name}" typeOp {listed(*arguments)} opType'


def fun(domain, result):
    return op("->", domain, result)


BOOL, A, B = op("bool"), '"A" varType', '"B" varType'


def variable(name, ty=BOOL):
    return f'"{name}" {ty} var'


def var(name, ty=BOOL):
    return f"{variable(name, ty)} varTerm"


def const(name, ty=BOOL):
    return f'"{name}" const {ty} constTerm'


def app(function, *arguments):
    return " ".join([function, *[f"{argument} appTerm" for argument in arguments]])


def lam(name, body, ty=BOOL):
    return f"{variable(name, ty)} {body} absTerm"


def eq(left, right, ty=BOOL):
    return app(const("=", fun(ty, fun(ty, BOOL))), left, right)


def thm(proof, conclusion, *hypotheses):
    return f"{proof} {listed(*hypotheses)} {conclusion} thm"


p, q, r = map(var, "pqr")
IDENTITY = lam("x", var("x"))
TRUE = eq(IDENTITY, IDENTITY, fun(BOOL, BOOL))
TRIVIAL = thm(f"{p} refl", eq(p, p))


@pytest.fixture
def read(tmp_path):
    def read(words, version="6 version"):
        (tmp_path / "mine.art").write_text("\n".join(f"{version} {words}".split()) + "\n")
        return open_library(tmp_path / "mine.art")

    return read


def shown(library):
    return [Printer(library.notation).sequent(named.statement) for named in library.named]


@pytest.fixture(scope="module")
def articles(shared_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("articles")
    with tarfile.open(shared_data / "opentheory.tar.xz") as archive:
        for member in archive:
            if member.name.endswith(".art"):
                (folder / member.name.split("/")[-1]).write_bytes(
                    archive.extractfile(member).read()
                )
    return folder


def test_each_article_of_the_standard_library_checks_alone(articles, processes):
    checked = processes.run("prooftrace_check", articles, "--json")
    assert checked.stdout.count("steps replayed") == 25
    assert (checked.json["theorems"], checked.json["rejected"]) == (331, [])
    assert checked.stdout.count("  assumption: ") == len(checked.json["axioms"]) == 542


def test_an_article_reads_in_the_usual_notation_and_survives_as_a_corpus(articles, tmp_path):
    library = open_library(articles / "pair-def.art")
    assert library.named[0].name == "pair-def_1"
    assert any("snd (" in text and "Data." not in text for text in shown(library))
    to_corpus(library).write(tmp_path / "pairs")
    assert shown(load_library(tmp_path / "pairs")) == shown(library)


def test_a_changed_statement_is_rejected_and_a_cut_article_refused(articles, read):
    words = (articles / "function-def.art").read_text().split()[2:]
    assert len(read(" ".join(words)).named) == 8
    with pytest.raises(InputError, match="cut short"):
        read(" ".join(words[:-2]))
    with pytest.raises(RejectedProofError, match=r"line \d+: thm: .* not the one stated"):
        read(" ".join([*words[:-1], "pop", TRUE, "thm"]))


@pytest.mark.parametrize(
    "words",
    [
        thm(f"{eq(p, q)} assume sym", eq(q, p), eq(p, q)),
        thm(f"{eq(p, q)} assume {eq(q, r)} assume trans", eq(p, r), eq(p, q), eq(q, r)),
        thm(f"{p} refl {eq(p, p)} assume proveHyp", eq(p, p)),
        thm(f"{q} assume {p} assume proveHyp", p, p, q),
        thm(f"{p} assume {p} assume proveHyp", p, p),
        *[
            thm(f"{redex} betaConv", eq(redex, eq(argument, p)))
            for argument in (q, p, eq(p, q))
            for redex in [app(lam("x", eq(var("x"), p)), argument)]
        ],
        thm(  # Types are replaced first.
            listed(listed(listed('"A"', BOOL)), listed(listed(variable("x"), q)))
            + f" {var('x', A)} refl subst",
            eq(q, q),
        ),
        thm(  # The last pair for a variable counts.
            listed("nil", listed(listed(variable("p"), q), listed(variable("p"), r)))
            + f" {p} refl subst",
            eq(r, r),
        ),
        thm(f"{p} assume", p, q, p, r),  # It states more hypotheses than it needs.
        thm(f"{p} refl", eq(p, p), eq(p, p)),
        f"{listed('1', '2')} hdTl pop 7 def pragma {TRIVIAL}",
    ],
)
def test_a_derived_rule_gives_the_stated_theorem_and_assumes_nothing(read, words):
    library = read(words)
    assert (len(library.named), library.theory.axioms) == (1, [])


def test_an_external_constant_may_be_used_at_a_more_general_type_later(read):
    uses = [thm(f"{const('c', ty)} refl", eq(*[const("c", ty)] * 2, ty)) for ty in (BOOL, A)]
    assert shown(read(" ".join(uses))) == ["|- c <=> c", "|- c = c"]


def test_an_assumption_keeps_its_hypotheses_and_is_listed_once(read):
    assumed = thm(f"{listed(p)} {q} axiom", q, p)
    library = read(f"{assumed} {assumed}")
    assert [Printer(library.notation).sequent(axiom) for axiom in library.theory.axioms] == [
        "p |- q"
    ]


DEFINE = f'"c" {TRUE} defineConst 1 def pop 2 def pop'


def test_a_defined_constant_is_not_the_external_one_of_its_name_except_in_version_5(read):
    by_name = f"{DEFINE} {thm('1 ref', eq(const('c'), TRUE))}"
    assert len(read(by_name, version="").named) == 1
    with pytest.raises(RejectedProofError):
        read(by_name)
    with pytest.raises(RejectedProofError):
        read(f"{const('c')} 3 def pop {DEFINE} {thm('1 ref', eq('3 ref', TRUE))}", version="")


def test_two_definitions_of_one_name_give_one_constant_only_if_they_agree(read):
    def twice(value):
        again = f'"c" {value} defineConst 3 def pop pop'
        return read(f"{DEFINE} {again} {thm('3 ref', eq(f'2 ref {BOOL} constTerm', value))}")

    assert len(twice(TRUE).named) == 1
    with pytest.raises(RejectedProofError):
        twice(eq(TRUE, TRUE))


def specify(hypothesis, *names):
    pairs = listed(*[listed(f'"c{name}"', variable(name)) for name in names])
    return f"{pairs} {hypothesis} assume defineConstList"


def test_a_list_of_constants_is_defined_by_a_theorems_hypotheses(read):
    defined = f"{specify(eq(p, TRUE), 'p')} 1 def pop hdTl pop {BOOL} constTerm 2 def pop"
    library = read(f"{defined} {thm('1 ref', eq('2 ref', TRUE))}")
    assert shown(library)[0].startswith("|- cp <=> ")


PAIRING = fun(B, A)
ALWAYS = lam("f", TRUE, PAIRING)
INHABITED = f"{app(ALWAYS, var('f', PAIRING))} betaConv sym {IDENTITY} refl eqMp"


def define_type(*parameters, inhabited=INHABITED):
    names = listed(*[f'"{name}"' for name in parameters])
    return f'"t" "abs" "rep" {names} {inhabited} defineTypeOp'


@pytest.mark.parametrize("version", [5, 6])
def test_a_type_definition_gives_its_versions_theorems_with_parameters_in_its_order(read, version):
    new = f"5 ref {listed(B, A)} opType"
    to_new, to_old = f"4 ref {fun(PAIRING, new)} constTerm", f"3 ref {fun(new, PAIRING)} constTerm"
    a, old = var("a", new), var("r", PAIRING)
    there, back = app(to_new, app(to_old, a)), eq(app(to_old, app(to_new, old)), old, PAIRING)
    stated = eq(there, a, new), eq(app(ALWAYS, old), back)
    if version == 6:
        stated = (
            eq(lam("a", there, new), lam("a", a, new), fun(new, new)),
            eq(lam("r", back, PAIRING), lam("r", app(ALWAYS, old), PAIRING), fun(PAIRING, BOOL)),
        )
    inhabited = f"nil {app(ALWAYS, var('f', PAIRING))} axiom"
    stored = " ".join(f"{key} def pop" for key in range(1, 6))
    words = f"{define_type('B', 'A', inhabited=inhabited)} {stored}"
    words += f" {thm('2 ref', stated[0])} {thm('1 ref', stated[1])}"
    assert len(read(words, f"{version} version").named) == 2


def test_two_definitions_of_a_type_by_one_predicate_give_one_type(read):
    def defined(witness):
        inhabited = f"nil {app(ALWAYS, var(witness, PAIRING))} axiom"
        return define_type("A", "B", inhabited=inhabited) + " pop" * 5

    types = read(f"{defined('f')} {defined('g')} {TRIVIAL}").theory.types
    assert set(types) == {"bool", "fun", "t"}
    assumed = define_type("A", "B", inhabited=f"{app(ALWAYS, var('f', PAIRING))} assume")
    with pytest.raises(RejectedProofError, match="not of the form"):
        read(f"{defined('f')} {assumed} {TRIVIAL}")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (thm(f"{p} assume", p), "not the one stated"),
        (thm(f"{p} assume", p, q), "not the one stated"),
        (thm(f"{p} assume", p, p, var("x", A)), "not a proposition"),
        (thm(var(r"a\\.b") + " assume", *[var(r"a\.b")] * 2), "not the one stated"),
        (thm(var(r"a\\n") + " assume", *[var(r"a\n")] * 2), "not the one stated"),
        (f"{p} assume sym", "not an equation"),
        (f"{p} betaConv", "not of the form"),
        (f"{variable('p')} {eq(p, q)} assume absThm", "free in a hypothesis"),
        (app(p, q), "ill-typed"),
        (const("select"), "no instance"),
        (f"{op('t')} {op('t', A)}", "takes 0 arguments"),
        (f'"c" {p} defineConst', "free variable"),
        (specify(eq(p, q), "p"), "free variable q"),
        (specify(p, "p"), "one equation for each variable"),
        (specify(eq(p, TRUE), "p", "p"), "one equation for each variable"),
        (specify(eq(p, TRUE), "q"), "one equation for each variable"),
        (define_type("A"), "parameters must be"),
        (define_type("A", "B", "B"), "parameters must be"),
    ],
)
def test_what_the_logic_forbids_is_rejected(read, words, cause):
    with pytest.raises(RejectedProofError, match=cause):
        read(f"{words} {TRIVIAL}")


@pytest.mark.parametrize(
    ("version", "words", "cause"),
    [
        ("", "", "empty"),
        ("7 version", TRIVIAL, "line 2: version: only versions 5 and 6"),
        ("", f"{TRIVIAL} 6 version", "at the start"),
        ("", f"{p} refl sym", "needs version 6"),
        ("", "frobnicate", "line 1: frobnicate is no command"),
        ("", '"open', "no command"),
        ("", r'"a\q"', "no command, number or quoted name"),
        ("", "3 ref", "nothing has been stored under 3"),
        ("", "nil 3 def 3 remove 3 ref", "removed"),
        ("", "nil cons", "pops 2, and the stack holds 1"),
        ("", f"{variable('p')} refl", "needs a term, and finds a variable"),
        ("", f"nil {p} refl subst", "list of two"),
        ("6 version", "nil hdTl", "empty"),
        ("", f"{TRIVIAL} {p}", "cut short"),
        pytest.param("", "#" * 100_001, "longer than", id="long"),
    ],
)
def test_a_malformed_article_is_bad_input_and_no_verdict(read, version, words, cause):
    with pytest.raises(InputError, match=cause) as raised:
        read(words, version)
    assert not isinstance(raised.value, RejectedProofError)


def test_comments_windows_line_ends_escapes_and_gzip_are_read(tmp_path):
    odd = var(r"a\"b\\")
    lines = ["# a comment", "", *thm(f"{odd} refl", eq(odd, odd)).split()]
    packed = gzip.compress("\r\n".join(lines).encode("utf-8-sig"))
    (tmp_path / "a.art.gz").write_bytes(packed)
    assert shown(open_library(tmp_path / "a.art.gz")) == ['|- a"b\\ <=> a"b\\']
    (tmp_path / "a.art.gz").write_text("\n".join(lines), "utf-16")  # A browser has unpacked it.
    assert len(open_library(tmp_path / "a.art.gz").named) == 1
    for name, content in (("b.art.gz", packed[:-9]), ("b.art", b"# caf\xe9\n")):
        (tmp_path / name).write_bytes(content)
        with pytest.raises(InputError, match=r"cut short|not text"):
            open_library(tmp_path / name)


def test_a_renamed_article_does_not_get_the_problems_of_its_old_name(read, tmp_path):
    read(TRIVIAL)
    assert extract(tmp_path / "mine.art", tmp_path, 64).names() == ["mine_1/1"]
    renamed = (tmp_path / "mine.art").rename(tmp_path / "other.art")
    assert extract(renamed, tmp_path, 64).names() == ["other_1/1"]


def test_a_deep_term_and_a_vast_one_are_read(read):
    f = f"{var('f', fun(BOOL, BOOL))} 1 def"
    deep = f"{f} {'1 ref ' * 9_999} {p} {'appTerm ' * 10_000} 2 def pop"
    vast = f"{eq('2 ref', '2 ref')} 2 def pop " * 100
    library = read(f"{deep} {vast} {thm('2 ref refl', eq('2 ref', '2 ref'))}")
    assert library.named[0].statement[1].depth > 10_000
