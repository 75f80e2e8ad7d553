import csv
import io
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from raccer import InputError
from raccer.core.jobs import finish
from raccer.study.answers import Questionnaire, analysing, mann_whitney, read_answers
from raccer.study.pack import closing_screen, read_pack

STORED = Path(__file__).parents[1] / "stored"
ANSWERS = STORED / "study-answers.csv"
PACK = read_pack(STORED)


def take(folder, name, method="raccer", mistakes=0, rating="3", wrong=(), stop=None):
    """A scripted participant, who gets the first `mistakes` predictions wrong."""
    sitting = Questionnaire(replace(PACK, method=method), folder, name)
    while (screen := sitting.screen) and len(sitting.answers) != stop:
        answer = screen.expected or rating
        if screen.question in wrong or (screen.question.startswith("predict") and mistakes):
            mistakes -= screen.question.startswith("predict")
            answer = next(option for option in screen.options if option != screen.expected)
        sitting.go_on(answer)
    return sitting.path


def test_the_stored_answers_open():
    analysis = finish(analysing([ANSWERS]))
    assert analysis.marks == [("Zoë Example", "17 of 20 right")]
    scores = analysis.groups["raccer"].scores
    assert (scores["prediction"], scores["agent choice"], scores["useful"]) == ([0.85], [1], [4])


def test_the_closing_screen_gives_the_score(tmp_path):
    take(tmp_path, "student", mistakes=3, wrong=["choose-quicker"])
    screen = closing_screen(Questionnaire(PACK, tmp_path, "student").score)
    assert screen.title == "You predicted 17 of 20 actions correctly"
    assert "A: 7 of 10. Agent B: 10 of 10. Choosing between the agents: 1 of 2." in screen.text


@pytest.mark.parametrize("method", ["beam", "{folder}/trap.py:method"])
def test_only_the_studys_methods_are_read_and_none_runs_code(tmp_path, method):
    (tmp_path / "trap.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    text = ANSWERS.read_text("utf-8").replace(",raccer,", f",{method.format(folder=tmp_path)},")
    (tmp_path / "answers.csv").write_text(text, "utf-8")
    with pytest.raises(InputError, match="The study has no method"):
        read_answers(tmp_path / "answers.csv")
    assert not (tmp_path / "ran").exists()


def test_a_hand_worked_study(tmp_path, raccer_command):
    files = [take(tmp_path, f"r{n}", mistakes=n, rating="5") for n in (0, 2, 6)]
    files += [
        take(tmp_path, f"g{n}", "ganterfactual", n, "2", wrong=["choose-cheaper"])
        for n in (4, 8, 10)
    ]
    files.append(take(tmp_path, "dozing", wrong=["attention-b"]))
    files.append(take(tmp_path, "confused", wrong=["rules-1"]))
    files.append(take(tmp_path, "gone", "ganterfactual", stop=9))
    analysis = finish(analysing([*files, files[0]]))
    assert analysis.table()[1:5] == [
        ["Participants", "3", "3"],
        ["Prediction", "86.7%", "63.3%"],
        ["Agent choice", "100.0%", "50.0%"],
        ["Useful", "5.00", "2.00"],
    ]
    tests = analysis.tests["raccer", "ganterfactual"]
    # RACCER wins 8 of the 9 pairs. Of the 20 ways to split six ranks, 2 give 8 or more.
    assert tests["prediction"] == pytest.approx((8, 2 / 20))
    # Two ties of three: the variance is 9/12 × (7 − 48/30) = 4.05, so z = 4 / √4.05 = 1.9876.
    assert tests["useful"] == pytest.approx((9, 0.02343), abs=1e-5)
    code, out, err = raccer_command("study", "analyze", *files, "--plot", tmp_path / "ratings.svg")
    assert code == 0
    assert "U 8, p 0.1000" in out
    assert "RACCER: left out 2 participants who failed a check." in err
    assert "GAN: left out 1 participant who did not finish." in err
    assert "trustworthy" in (tmp_path / "ratings.svg").read_text("utf-8")


def test_the_test_is_one_tailed_and_survives_equal_scores():
    assert mann_whitney([1, 2], [3, 4]) == (0, 1)
    assert mann_whitney([3, 4], [1, 2]) == pytest.approx((4, 1 / 6))
    assert mann_whitney([3, 3], [3, 3]) == (2, 1)


def saved_again(change, delimiter=","):
    rows = list(csv.reader(io.StringIO(ANSWERS.read_text("utf-8-sig"))))
    stream = io.StringIO()
    csv.writer(stream, delimiter=delimiter).writerows(change(rows))
    return stream.getvalue().encode()


@pytest.mark.parametrize(
    "content",
    [
        saved_again(lambda rows: rows, ";"),
        saved_again(lambda rows: rows, "\t"),
        saved_again(lambda rows: [["Class of 2026"], [], *rows, [""] * 7]),
        saved_again(lambda rows: [[n or "", *row] for n, row in enumerate(rows)]),
        saved_again(lambda rows: [[cell.upper() for cell in row[::-1]] for row in rows]),
        saved_again(lambda rows: [[f"{c},0" if c.isdigit() else c for c in r] for r in rows], ";"),
        saved_again(lambda rows: [rows[0], *sorted(rows[1:]), *rows]),
    ],
    ids=["semicolons", "tabs", "title", "index", "case and order", "decimals", "sorted and joined"],
)
def test_answers_that_a_spreadsheet_saved_again(tmp_path, content):
    (tmp_path / "again.csv").write_bytes(content)
    assert finish(analysing([tmp_path / "again.csv"])).groups == finish(analysing([ANSWERS])).groups


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("rate-useful,4", "rate-useful,6", "line 29: rate-useful takes 1, 2, 3, 4, 5, not '6'"),
        ("rate-useful,4", "rate-useful,3.5", "line 29"),
        ("rate-useful", "rate-fun", "no question 'rate-fun'"),
        (",expected", "", "header lacks"),
        ("rules-2", "rules-1", "two different rows for rules-1"),
        ("raccer,0,rules-2", "exact,0,rules-2", "more than one method"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, raccer_command, old, new, message):
    (tmp_path / "bad.csv").write_text(ANSWERS.read_text("utf-8").replace(old, new), "utf-8")
    code, _, err = raccer_command("study", "analyze", tmp_path / "bad.csv")
    assert code == 2
    assert message in err


@given(
    st.integers(0, 2000),
    st.integers(0, 60),
    st.binary(max_size=8) | st.text(',;"\n\t.e0-9 ').map(str.encode),
)
def test_a_garbled_file_is_read_or_refused(tmp_path_factory, start, length, noise):
    path, content = tmp_path_factory.getbasetemp() / "garbled.csv", ANSWERS.read_bytes()
    path.write_bytes(content[:start] + noise + content[start + length :])
    with suppress(InputError):
        finish(analysing([path])).table()


@given(st.text("=+-@\t\r\n ;,|\"'#/.\\a1é\0−", max_size=12) | st.text(max_size=60))
def test_a_name_is_never_a_formula_and_always_resumes(tmp_path_factory, name):
    folder = tmp_path_factory.mktemp("pack")
    try:
        path = take(folder, name, stop=2)
    except InputError as error:
        assert "Give a name" in str(error)
        return
    assert path.parent == folder / "answers"
    for delimiter in ",;\t":
        for row in csv.reader(io.StringIO(path.read_text("utf-8-sig")), delimiter=delimiter):
            assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in row)
    assert Questionnaire(PACK, folder, name).screen.question == "rules-3"


def test_a_participant_who_is_interrupted_after_every_answer_loses_none(tmp_path):
    for count in range(1, 35):
        assert (
            len(read_answers(take(tmp_path, "Ann" if count % 2 else " ann", stop=count))) == count
        )
    assert finish(analysing([*tmp_path.glob("answers/*")])).marks == [("ann", "20 of 20 right")]


def test_an_answer_that_cannot_be_saved_is_asked_again(tmp_path):
    path = take(tmp_path, "Ann", stop=1)
    sitting = Questionnaire(PACK, tmp_path, "Ann")
    path.parent.rename(tmp_path / "away")
    with pytest.raises(InputError, match="Cannot write"):
        sitting.go_on("yes")
    (tmp_path / "away").rename(path.parent)
    sitting.go_on("yes")
    assert [answer.question for answer in read_answers(path)] == ["rules-1", "rules-2"]
