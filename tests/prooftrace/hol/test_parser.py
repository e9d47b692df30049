import pytest

from prooftrace.formats.statements import core_statements
from prooftrace.hol.kernel import Theory
from prooftrace.hol.notation import Alias, Infix, Notation
from prooftrace.hol.parser import ParseError, Parser
from prooftrace.hol.printer import show_type
from prooftrace.hol.terms import Const, free_variables, subterms
from prooftrace.hol.tokens import is_name
from prooftrace.hol.types import BOOL, mk_fun, mk_type
from tests.support.hol.logic import A
from tests.support.hol.phrases import FORMS, random_phrases


@pytest.fixture(scope="module")
def parser():
    return core_statements().parser


def constants(term):
    return {part.constant.name for part in subterms(term) if type(part) is Const}


def test_printing_then_parsing_gives_each_core_statement_back(parser):
    theorems = core_statements().theorems.values()
    assert len(theorems) == 2_952
    for theorem in theorems:
        text = parser.unparse(theorem.conclusion, theorem.binder_names)
        assert parser.term(text) is theorem.conclusion, theorem.name


def test_printing_then_parsing_gives_the_odd_terms_inside_proofs_back(library):
    parser, tried = Parser(library.theory, library.notation), 0
    for _, term in library.theorems[::1000]:
        names = [variable.name for variable in free_variables(term)]
        can_be_written = all(is_name(name) and name not in parser.constants for name in names)
        if can_be_written and len(set(names)) == len(names) and term.size < 500:
            assert parser.term(parser.unparse(term)) is term
            tried += 1
    assert tried > 250


def test_printing_then_parsing_gives_every_form_in_every_context_back(parser):
    for text in [*FORMS, '""', *random_phrases(200)]:
        term = parser.term(text)
        assert parser.term(parser.unparse(term)) is term, text


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("a - b - c + d + e", "(+) ((-) ((-) a b) c) ((+) d e)"),
        (r"~p /\ q ==> r", r"(==>) ((/\) ((~) p) q) r"),
        ("--x pow 2", "real_pow (real_neg x) 2"),
        (r"p /\ !x y. q", r"(/\) p ((!) (\x. (!) (\y. q)))"),
        ("6", "NUMERAL (BIT0 (BIT1 (BIT1 _0)))"),
        ("0x1F, 0b11, #1.50", "31, 3, DECIMAL 150 100"),
        ("[a; b], {a = b, p}", "CONS a (CONS b NIL), (a = b) INSERT p INSERT EMPTY"),
        (r'"A", "\065"', "[ASCII F T F F F F F T], [ASCII F T F F F F F T]"),
        ("if p then 1 else 2 + 3", "COND p 1 (2 + 3)"),
        ("let a = 1 and b = 2 in a", r"LET (\a b. LET_END a) 1 2"),
        (r"\(a,b). a", r"GABS (\f. !a b. GEQ (f (a,b)) a)"),
        ("{x + y | x < z}", r"GSPEC (\v. ?x. SETSPEC v (x < z) (x + y))"),
        ("(:real^2)", "UNIV:(real,(1)tybit0)cart->bool"),
        ("`x + // a comment\r\n 1`", "x + 1"),
    ],
)
def test_a_form_means_what_it_abbreviates(parser, text, plain):
    assert parser.term(text) is parser.term(plain)


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("x + y", "+"),
        ("x + y = abs z", "real_add"),
        ("x + y = z rem w", "int_add"),
        ("!x:int. x + y < z", "int_add"),
        ("x + y divides abs z", "int_add"),
    ],
)
def test_an_overloaded_symbol_takes_the_first_meaning_that_fits(parser, text, meant):
    assert meant in constants(parser.term(text))


def test_a_binder_hides_a_constant_and_an_expected_type_decides(parser):
    assert constants(parser.term(r"\T (+). T + T")) == set()
    assert constants(parser.term("x + y", parser.type(":real"))) == {"real_add"}
    assert parser.term("p", BOOL).type is BOOL


def test_invented_type_variables_differ_from_written_ones(parser):
    assert show_type(parser.term("x, (y:?1), z").type) == "?2#?1#?3"


def test_bound_names_are_kept_for_printing_and_only_needed_types_are_written(parser):
    term, names = parser.parse(r"!(one_thing:real) (other:real). one_thing < other /\ {} = {1}")
    assert parser.unparse(term, names) == r"!(one_thing:real) other. one_thing < other /\ {} = {1}"


def test_a_symbol_that_ends_in_an_underscore_is_kept_apart_from_its_type(parser):
    assert parser.unparse(parser.term("+_ :num")) == "(+_ :num)"


def test_a_theorys_own_notation_is_followed():
    theory = Theory()
    word = mk_type(theory.new_type("word", 0))
    theory.new_constant("join", mk_fun(word, mk_fun(word, word)))
    theory.new_constant("each", mk_fun(mk_fun(A, BOOL), BOOL))
    notation = Notation(binders=["each"])
    notation.aliases.append(Alias("<>", "join", theory.constants["join"].generic_type))
    notation.infixes["<>"] = Infix(20, False)
    parser = Parser(theory, notation)
    assert parser.term("each a. a <> b <> a = b") is parser.term(
        "(each) \\a. join (join a b) a = b"
    )
    with pytest.raises(ParseError, match=r"column 5, .* needs the constant NUMERAL"):
        parser.term("a = 1")


@pytest.mark.parametrize(
    ("text", "column", "cause"),
    [
        ("", 1, "expected a term"),
        ("a + * b", 5, "expected a term"),
        ("f (a + b", 9, "close the bracket in column 3"),
        ("a + b) * c", 6, "nothing before this"),
        ("f ~p", 3, "needs brackets"),
        ("!x y", 5, "expected `.`"),
        ("!x.~x", 3, "space after the dot"),
        ("if p then q", 12, "expected `else`"),
        ("let x in x", 5, "PATTERN = VALUE"),
        ("p ∧ q", 3, "no such character"),
        ('s = "abc', 5, "never ends"),
        (r'"ab\q"', 4, "no such escape"),
        ("2x + 1", 1, "no numeral"),
        ("#1.5e3", 4, "only digits"),
        ("x:num list + &1", 14, "expected a type"),
        ("x:(A,B)list", 8, "arity 1, not 2"),
        ("!x:real. x + 1 = y", 14, "has type num, where real is needed"),
        (r"`p /\ SUC p = 1`", 11, "has type bool, where num is needed"),
        ("SUC 1 2", 7, "takes no argument"),
        ("1 + &1", 5, "no meaning of &"),
        ("x divides inv y", 3, "no meaning of divides"),
        ("f f", 1, "contain itself"),
        pytest.param("1" * 20_001, 1, "20,000 digits", id="digits"),
        pytest.param(" " * 1_000_001, 1_000_001, "1,000,000 characters", id="characters"),
        pytest.param(f'f "{"a" * 20_000}"', 3, "200,000 parts", id="string"),
        pytest.param(f"{'9' * 20_000}+" * 3 + "1", 40_003, "200,000 parts", id="numerals"),
        pytest.param("{" * 1000 + "x" + " | T}" * 1000, 1, "within each other", id="sets"),
    ],
)
def test_an_error_points_at_the_column(parser, text, column, cause):
    with pytest.raises(ParseError) as raised:
        parser.term(text)
    assert str(raised.value).startswith(f"column {column}, at ")
    assert cause in str(raised.value)


def test_an_error_in_a_text_of_several_lines_names_the_line(parser):
    with pytest.raises(ParseError, match="line 2, column 7, at `T`"):
        parser.term("!x. x =\n  SUC T")


@pytest.mark.parametrize(
    "text",
    [
        "SUC (" * 10_000 + "x" + ")" * 10_000,
        "!x:num. " * 10_000 + "x = y",
        "x + " * 10_000 + "(y:real)",
        "x:num" + "->num" * 400,
    ],
    ids=["calls", "binders", "overloads", "type"],
)
def test_a_deep_term_is_read_and_written(parser, text):
    term = parser.term(text)
    assert parser.term(parser.unparse(term)) is term


def test_a_long_tuple_and_a_type_that_doubles_are_read(parser):
    assert parser.term("x," * 10_000 + "x").type.depth > 10_000
    doubling = "".join(f"let x{n + 1} = x{n},x{n} in " for n in range(100)) + "x100"
    assert parser.term(doubling).type.depth == 101


def test_nesting_past_the_limit_is_refused(parser):
    with pytest.raises(ParseError, match="nested more than"):
        parser.term("~ " * 100_001 + "p")


def test_unrelated_overloads_do_not_multiply_the_search(parser):
    clauses = [f"a{n} + b{n} = c{n}" for n in range(60)]
    assert "real_add" in constants(parser.term(r" /\ ".join(["x + x = y", *clauses, "abs x = y"])))


@pytest.mark.parametrize(
    ("words", "symbols"),
    [
        ("forall m. exists n:num. m < n /\\ true", "!m. ?n:num. m < n /\\ T"),
        ("~existsunique p. forall q. p ==> q <=> false", "~ ?!p. !q. p ==> q <=> F"),
        ("!x:A. exists (y:A) z. y = z", "!x:A. ?y z:A. y = z"),
    ],
)
def test_quantifiers_may_be_words(parser, words, symbols):
    assert parser.term(words) is parser.term(symbols)


def test_a_quantifiers_word_is_still_a_variable_where_it_binds_nothing(parser):
    assert parser.term("!exists. exists T") is parser.term("!f. f T")
    with pytest.raises(ParseError, match=r"column 20.*where real is needed"):
        parser.term("forall x:real. x + 1 = y")
