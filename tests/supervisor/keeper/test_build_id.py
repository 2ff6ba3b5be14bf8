"""Telling one installed build from another."""

from inview.supervisor.keeper.upgrade import build_id

FROM_WHEEL = "inview/b.py,sha256=bbb,2\ninview/a.py,sha256=aaa,1\ninview-0.1.0.dist-info/RECORD,,\n"
FROM_PIP = (
    "../../../bin/inview,sha256=ccc,3\r\ninview-0.1.0.dist-info/INSTALLER,sha256=ddd,4\r\n"
    "inview-0.1.0.dist-info/RECORD,,\r\ninview/__pycache__/a.cpython-311.pyc,,\r\n"
    "inview/a.py,sha256=aaa,1\r\ninview/b.py,sha256=bbb,2\r\n"
)


def test_a_build_is_the_same_before_and_after_pip_rewrites_its_record_and_differs_with_any_file():
    assert build_id(FROM_WHEEL) == build_id(FROM_PIP) != build_id(FROM_PIP.replace("aaa", "new"))
