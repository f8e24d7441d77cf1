"""Reading networks, and answering questions about them."""

import math

import pytest

from ppl import runtime
from ppl.errors import Error, Source
from ppl.files.bif import read_network
from ppl.inference.network import Question
from ppl.interpreter.session import Host, Session, Settings

NETWORK = """\
network "garden" { property "a { b; c" ; } // A comment.
variable wet { type discrete [ 2 ] { yes, no }; property position = (1, 2) ; }
variable rain { type discrete[3] {none, very light, >=5mm/h}; }
variable hose { type discrete [ 2 ] { 0, 1 }; }
probability ( wet | rain, hose ) {
  (none, 0) 0.0, 1.0;
  ( very light, 0 ) 0.5 0.5;
  default 9e-1, 0.1;
}
probability ( rain ) { table 0.6, 0.3, 0.1; } /* Another
one. */
probability ( hose ) { table 0.8 0.2 ; }
"""
WET = [[[0, 1], [0.9, 0.1]], [[0.5, 0.5], [0.9, 0.1]], [[0.9, 0.1], [0.9, 0.1]]]


def read(text):
    return read_network(Source("test.bif", text))


def infer(given, query=(), **settings):
    question = Question(Source("test.bif", NETWORK), given, query)
    return runtime.guarded(lambda: question.infer(Session(Settings(**settings), Host(), {})))


def test_the_spellings_of_different_writers():
    network = read(NETWORK)
    assert list(network.variables) == ["wet", "rain", "hose"]
    assert network.order[-1] == "wet"
    assert network.variables["rain"].states == ("none", "very light", ">=5mm/h")
    assert network.variables["wet"].table.tolist() == WET


def test_a_whole_table_in_the_old_style():
    network = read("""
        variable "a b" { type discrete[2] { "x" "y" }; } variable c { type discrete[2] { t f }; }
        probability ( "a b" ) { table 0.5 0.5; }
        probability ( "c" "a b" ) { table 0.1 0.25 0.9 0.75; }""")
    assert network.variables["c"].table.tolist() == [[0.1, 0.9], [0.25, 0.75]]


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("0.5 0.5", "0.5 0.4", 7, "sum to 0.9"),
        ("0.5 0.5", "1.5 -0.5", 7, "negative"),
        ("0.5 0.5", "nan 0.5", 7, "sum to nan"),
        ("0.5 0.5", "1", 7, "expected 2 probabilities, not 1"),
        ("0.0, 1.0;", "0.0, 1.0", 6, "only numbers"),
        ("0.8 0.2 ;", "0.8 0.2", 12, "expected `;`"),
        ("(none, 0)", "(nome, 0)", 6, "`rain` has no state `nome`"),
        ("(none, 0)", "(none)", 6, "each of the 2 parents"),
        ("( very light, 0 )", "(none, 0)", 7, "already have a row"),
        ("default 9e-1, 0.1;", "", 5, r"no row for \(none, 1\)"),
        ("rain, hose", "rain, house", 5, "no variable `house`"),
        ("[3]", "[4]", 3, "4 states, but lists 3"),
        ("{ 0, 1 }", "{ 0, 0 }", 4, "a state twice"),
        ("variable hose", "variable rain", 4, "declared twice"),
        ("discrete[3]", "continuous", 3, "no discrete variable"),
        ("( hose ) { table", "( hose | wet ) { default", 5, "cycle: wet -> hose -> wet"),
        ("probability ( hose ) { table 0.8 0.2 ; }", "", 4, "no `probability` block"),
        ("( hose ) { table 0.8", "( rain ) { table 0 0.8", 12, "already has probabilities"),
        ("0.2 ; }", "0.2 ;", 12, "braces"),
        ("variable rain", "varaible rain", 3, "expected `network`"),
        (NETWORK, "", 1, "no variables"),
    ],
)
def test_a_bad_file_gets_its_line_and_cause(old, new, line, cause):
    with pytest.raises(Error, match=cause) as raised:
        read(NETWORK.replace(old, new))
    assert raised.value.at.line == line


WET_AND_HOSE = 0.2 * 0.9
WET_AT_ALL = WET_AND_HOSE + 0.8 * (0.3 * 0.5 + 0.1 * 0.9)


@pytest.mark.parametrize("settings", [{}, {"method": "bp"}, {"engine": "interpreter"}])
def test_exact_answers(settings):
    posterior = infer({"wet": "yes"}, ["hose"], **settings)
    assert posterior.log_evidence == pytest.approx(math.log(WET_AT_ALL))
    assert math.exp(posterior.answer.score({"hose": "1"})) == pytest.approx(
        WET_AND_HOSE / WET_AT_ALL
    )


@pytest.mark.parametrize("method", ["rejection", "importance"])
def test_sampled_answers(method):
    answer = infer({"wet": "yes"}, ["hose"], method=method, samples=4000).answer
    error = 0.5 / math.sqrt(4000 * WET_AT_ALL)
    assert abs(math.exp(answer.score({"hose": "1"})) - WET_AND_HOSE / WET_AT_ALL) < 5 * error


def test_the_most_probable_explanation():
    (best,) = infer({"wet": "yes"}, method="map").answer.values
    assert best == {"wet": "yes", "rain": "very light", "hose": "0"}


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"rian": "none"}, "no variable `rian`"),
        ({"rain": "lots"}, "no state `lots`"),
        ({"rain": "none", "hose": "0", "wet": "yes"}, "impossible"),
    ],
)
def test_bad_evidence(given, cause):
    with pytest.raises(Error, match=cause):
        infer(given)
