from pathlib import PurePath

import pytest

from utils.config.json_input import json_lines
from utils.errors import InputError
from utils.text import decoded

PATH = PurePath("mine")


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_any_encoding_and_line_end_gives_the_same_text_and_the_same_bad_line(encoding, ending):
    assert decoded(f"a{ending}\u010a{ending}".encode(encoding), PATH) == "a\n\u010a\n"
    with pytest.raises(InputError, match="mine: line 3: not UTF-8"):
        decoded(f"a{ending}\u010a{ending}\ud800".encode(encoding, "surrogatepass"), PATH)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("{", "the line ends too early"),
        ("# why", "no comments"),
        ("[1,]", "no comma"),
        ('{"a": 1, "a": 2}', "twice"),
    ],
)
def test_lines_of_json_come_with_their_numbers(line, cause):
    assert list(json_lines(b'\n{"a": 1}\r\n \n2', PATH)) == [(2, {"a": 1}), (4, 2)]
    with pytest.raises(InputError, match=f"mine: line 2: .*{cause}"):
        list(json_lines(f"1\n{line}\n".encode(), PATH))
