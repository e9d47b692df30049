"""Texts in HOL Light's term syntax, over its core."""

import random
import re

FORMS = r"""
{f x y x | P x y}
{f x y | P y /\ (!x. Q x) /\ R x}
{f x y | P y /\ (!x. Q x)}
{f (\x. x) x y | y,x | P}
{x + y | T}, {1 | P x}, {x + y | z}
{a = b, c}, {a = b', c' | P}
\(x,y,x) (CONS h t) 0. h
function x,y,x -> 1 | _ -> 2
match l with [] -> 0 | CONS h t when h = 1 -> h | other -> 2
let x <=> T and f y = 1 and a,b = c in x
#1.50, #2, # 3 . 5, #0x10, 0x1F + 0b11 + 007
"a\065\x41\ \'\"\\\n"
(:A#B+C->D), (:num^2^3), (:(A,B)prod), (:string), (:A list)
f \x. x
f if a then b else c d
~ ~p <=> ~q:bool
-- x pow 2 + -- #1.5 * --(--f y)
(a == b) (mod n) /\ (c == &1) (mod m)
s =_c t /\ s <=_c t
!(+) (<<). a + b << c
x$1 + y$(i + 1) = sum (1..n) (\ _i. &_i)
(lambda i. &i):real^3
(@x. x) /\ (minimal n. n > 1) = 2 /\ ?!y. y
CARD {} = LENGTH [] /\ INL 1 = s
x // a comment
abs x = y /\ y divides z
(--) x, (,), (~) o (!)
""".strip().splitlines()

# N is a number of one type throughout, P a proposition, S a set and L a list of numbers.
_GRAMMAR = {
    "N": [
        *["x", "y", "z", "(N)", "(N + N)", "(N - N * N)", "(N + N - N)", "(f (N))", "(--N)"],
        *["(&2)", "(abs N)", "(N pow 2)", "(if P then N else N)", "(@y. P)", "(HD L)"],
        *["(let x = N and z,y = N,N in N)", "((\\(x,z). N) (N,N))"],
        "(match L with [] -> N | CONS y l when P -> N)",
    ],
    "P": [
        *["p", "q", "T", "~ ~(P)", "(P /\\ P \\/ P)", "(P ==> P <=> P)", "(N <= N)", "(N = N)"],
        *["(N IN S)", "(!x y. P)", "(q /\\ ?z. P)", "(S SUBSET S)", "(L = L)"],
    ],
    "S": ["s", "{}", "{N, N}", "{x | P}", "{N | P}", "{N | y,x | P}", "(S UNION S INTER S)"],
    "L": ["l", "[]", "[N; N]", "(CONS N L)", "(MAP (\\x. N) L)"],
}


def random_phrases(count):
    """Well-typed propositions, always the same ones."""
    chance = random.Random(0)

    def phrase(kind, depth):
        rules = _GRAMMAR[kind] if depth else _GRAMMAR[kind][:2]
        words = re.split(r"\b([NPSL])\b", chance.choice(rules))
        return "".join(f" {phrase(w, depth - 1)} " if w in _GRAMMAR else w for w in words)

    return [f"{phrase('P', 4)} /\\ {phrase('N', 3)} < x" for _ in range(count)]
