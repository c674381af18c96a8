"""The page of 10,000 minions in a real browser, by keyboard alone."""

import pytest

from saltern.fleet import report
from saltern.fleet.formats import files
from support import eventually
from support.browser import browse
from support.highstates import state

HOSTILE = "</script><img src=x onerror=window.hacked=1><!--<script>@SCRIPT@"


@pytest.mark.one_salt
def test_the_page(master, tmp_path):
    master.accept({"good": {"cluster": "a"}, "bad": {"cluster": HOSTILE}, "new": {}})
    master.hear("good", state("conf"))
    master.hear("bad", state("conf"), days_ago=1)
    master.hear("bad", state(HOSTILE, result=False))
    found = report.make(master.opts, by="cluster")
    rows = found["minions"]
    rows |= {f"web{n}": rows["good" if n % 1000 else "bad"] for n in range(1, 9998)}
    files.deliver(found | {"counts": report.tally(rows.values())}, {"html": tmp_path / "a.html"})
    failure = f"ntp: {HOSTILE} (file.managed)"

    with browse(tmp_path / "a.html") as page:

        def shown():
            return page.texts("#place")[0], page.texts("#rows td:first-child")[:2]

        assert shown() == ("1 to 100 of 10,000", ["bad", "web1000"])
        days = page.ask("[...document.querySelectorAll('#chart > div')].map((d) => d.ariaLabel)")
        assert len(days) == 30 and any(day.endswith(": 9,989 compliant, 10 failed") for day in days)
        assert page.ask("document.querySelector('#chart .compliant').offsetHeight") > 0

        page.choose("10 failed")
        assert shown()[0] == "1 to 10 of 10"
        page.press("Enter")
        page.choose("Minion")
        page.press("Enter")
        assert shown() == ("1 to 100 of 10,000", ["web9997", "web9996"])
        assert page.texts("[aria-sort=descending]") == ["Minion"]
        page.choose("Next", back=True)
        assert shown() == ("101 to 200 of 10,000", ["web9897", "web9896"])

        page.press(*"/b9 IMG")
        assert shown() == ("1 to 1 of 1", ["web9000"])
        page.choose("web9000")
        assert eventually(lambda: page.texts("details[open] li")) == [f"failed {failure}"]

        page.ask("document.getElementById('search').value = ''")
        page.choose("By cluster", back=True)
        assert HOSTILE in page.texts("#rows td:first-child")
        page.choose("States", back=True)
        assert page.texts("#rows td") == [failure, "failed", "10"]
        page.choose(failure)
        assert shown()[0] == "1 to 10 of 10"

        assert page.ask("[window.hacked ?? 0, document.images.length]") == [0, 0]
        assert (page.problems, page.requests) == ([], [(tmp_path / "a.html").as_uri()])
