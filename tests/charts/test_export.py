import pandas as pd
import pytest

from companion.charts.estimates import by_category
from companion.charts.export import latex, save
from companion.charts.pictures import sample_sheets
from companion.errors import UserError

TABLE = pd.DataFrame({"method": ["gdro", "jtt"], "estimate": [-0.25, -1e-9]})
CHART = by_category(TABLE, "method", title="AUC", series=None, panel=None)


@pytest.mark.parametrize(("name", "start"), [("a.svg", b"<svg"), ("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF")])
def test_a_chart_is_saved_as_its_name_says(tmp_path, name, start):
    assert save(CHART, tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize(("shown", "name"), [(CHART, "a.tex"), (CHART, "a.gif"), (TABLE, "a.png")])
def test_any_other_name_is_refused(tmp_path, shown, name):
    with pytest.raises(UserError, match="ends in"):
        save(shown, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_table_is_saved_as_it_is_shown(tmp_path):
    lines = save(TABLE.set_index("method"), tmp_path / "a.tex").read_text(encoding="utf-8").splitlines()
    assert lines[0] == r"\begin{tabular}{ll}"
    assert lines[2:6] == [r"method & estimate \\", r"\midrule", r"gDRO & $-$0.250 \\", r"JTT & 0.000 \\"]


def test_a_users_text_stays_text_in_latex():
    text = "[1] \\input{a_b} & 5% #$\n\n<^~> a--b"
    wanted = r"{[}1{]} \textbackslash{}input\{a\_b\} \& 5\% \#\$ "
    wanted += r"$<$\textasciicircum{}\textasciitilde{}$>$ a-{}-b \\"
    assert latex(pd.DataFrame({text: [text]})).splitlines()[2:5] == [wanted, r"\midrule", wanted]


def test_faces_are_never_drawn():
    with pytest.raises(UserError, match="licence"):
        sample_sheets("celeba_sample")
