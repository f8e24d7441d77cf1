"""What the library does beyond its peers: arrays of numbers, data, random choices and output."""

import numpy as np
import pytest

from ppl.errors import Error


def probabilities(evaluate, expression):
    pairs = evaluate(f"""
        const d = Infer({{method: 'enumerate'}}, () => '' + ({expression}));
        d.support().map(value => [value, Math.exp(d.score(value))])""")
    return dict(pairs)


@pytest.mark.parametrize(
    ("expression", "outcomes"),
    [
        ("_.shuffle([1, 2, 3])", ["1,2,3", "1,3,2", "2,1,3", "2,3,1", "3,1,2", "3,2,1"]),
        ("_.sampleSize('abc', 2).sort()", ["a,b", "a,c", "b,c"]),
        ("_.sample({a: 1, b: 2})", ["1", "2"]),
        ("_.random(3, 1)", ["1", "2", "3"]),
        ("_.random()", ["0", "1"]),
        ("[1, 2].filter(() => flip())", ["", "1", "2", "1,2"]),
        ("_.sumBy([1, 2], x => flip() * x)", ["0", "1", "2", "3"]),
        ("[1, 2].sort(() => flip() - 0.5)", ["1,2", "2,1"]),
        ("'aa'.replace(/a/g, () => +flip())", ["00", "01", "10", "11"]),
    ],
)
def test_random_functions_make_choices(evaluate, expression, outcomes):
    expected = dict.fromkeys(outcomes, 1 / len(outcomes))
    assert probabilities(evaluate, expression) == pytest.approx(expected)


def test_math_works_element_by_element(evaluate):
    assert evaluate("Math.sqrt([[1, 4], [9, true]])") == [[1, 2], [3, 1]]
    assert evaluate("[Math.max([1, 5], 2, [0, 7]), Math.pow(2, [1, 3])]") == [[2, 7], [2, 8]]
    assert evaluate("[sigmoid(0), relu([-1, 2]), softmax([3, 3])]") == [0.5, [0, 2], [0.5, 0.5]]
    with pytest.raises(Error, match="different lengths"):
        evaluate("Math.pow([1], [1, 2])")


@pytest.mark.parametrize(
    "shapes",
    [
        [(3,), (3,)],
        [(1,), (1,)],
        [(2, 3), (3,)],
        [(3,), (3, 2)],
        [(2, 3), (3, 4)],
        [(1, 3), (3,)],
        [(3, 1), (1,)],
        [(3, 1), (1, 2)],
        [(2, 3), (3, 1)],
        [(70, 60), (60, 50)],
    ],
)
def test_dot_is_the_matrix_product(evaluate, shapes):
    a, b = (np.random.default_rng(len(shape)).normal(size=shape) for shape in shapes)
    product = np.array(evaluate("dot(data[0], data[1])", data=[a.tolist(), b.tolist()]))
    assert product.shape == (a @ b).shape
    assert product == pytest.approx(a @ b)


@pytest.mark.parametrize("size", [1, 4, 60])
def test_linear_algebra_agrees_with_numpy(evaluate, size):
    matrix = np.random.default_rng(size).normal(size=(size, size))
    inverse, determinant, factor = evaluate(
        """[T.inverse(data).toArray(), T.determinant(data),
            T.cholesky(T.dot(data, T.transpose(data))).toArray()]""",
        data=matrix.tolist(),
    )
    assert np.array(inverse) == pytest.approx(np.linalg.inv(matrix))
    assert determinant == pytest.approx(np.linalg.det(matrix))
    assert np.array(factor) == pytest.approx(np.linalg.cholesky(matrix @ matrix.T))


def test_rows_of_a_table(evaluate):
    assert evaluate("rows({x: [1, 2], y: ['a', 'b']})") == [{"x": 1, "y": "a"}, {"x": 2, "y": "b"}]
    with pytest.raises(Error, match="no field `z`"):
        evaluate("rows({x: [1]})[0].z")
    with pytest.raises(Error, match="different lengths"):
        evaluate("rows({x: [1], y: []})")


def test_an_error_in_the_prelude_points_at_the_call(evaluate):
    with pytest.raises(Error, match="expected an array, but got 3") as caught:
        evaluate("1;\nfilter(isOdd, 3)")
    assert caught.value.at.text == "filter(isOdd, 3)"


# The lines are Node's.
@pytest.mark.parametrize(
    ("values", "line"),
    [
        ("1, -0, 'a', null, undefined, [], {}", "1 -0 a null undefined [] {}"),
        ("""["it's", 'a\\n'], {'a-b': 1, 2: 2}""", """[ "it's", 'a\\n' ] { '2': 2, 'a-b': 1 }"""),
        ("[1, [2, [3, [4]]]]", "[ 1, [ 2, [ 3, [Array] ] ] ]"),
        ("_.range(7)", "[\n  0, 1, 2, 3,\n  4, 5, 6\n]"),
        ("{a: 'x'.repeat(70), b: 1}", "{\n  a: '" + "x" * 70 + "',\n  b: 1\n}"),
        ("'%s: %i%% %j', 'a', 2.5, {b: [1]}, 'more'", 'a: 2% {"b":[1]} more'),
    ],
)
def test_output_is_laid_out_as_in_node(printed, values, line):
    assert printed(f"console.log({values})") == [line]


def test_a_long_array_is_cut_short(printed):
    assert printed("display(_.range(120))")[0].endswith("99,\n  ... 20 more items\n]")
