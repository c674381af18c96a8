"""Whatever part of our code reaches a minion, it answers, applies states and syncs again."""

import shutil

import pytest

from support import REPO
from support.platforms import OLD_PYTHON, Site, by_id, results, warnings
from support.repository import released

RELEASE = "50c98e5d989a1a729c146e7b712c7e080f05c11e"
STATES = {
    "states/top.sls": "base: {'*': [plain, ours, theirs]}",
    "states/plain.sls": "plain: test.nop",
    "states/ours.sls": "# platforms: [linux]\nours: test.nop",
    "states/theirs.sls": "# platforms: [windows]\ntheirs: test.nop",
}
REFUSED = "failure_invalid_platform:base:theirs"
UNCHECKED = "failure_unchecked_platform:base:theirs"
APPLY = "state.apply plain,ours,theirs"
FORMS = ("renderers", "executors", "grains", "modules", "states", "utils")


def refused(answer):
    """The ID and the comment of the one state that failed, while the others ran."""
    run = by_id(answer.value)
    assert (run.pop("plain")["result"], run.pop("ours")["result"]) == (True, True)
    ((name, state),) = run.items()
    assert state["result"] is False
    return name, state["comment"]


def arrive(site, source, forms=FORMS):
    """Put the files in place as a sync does, but leave those of an earlier one."""
    for form in forms:
        unwanted = shutil.ignore_patterns("__pycache__")
        target = site.root / "extmods" / form
        shutil.copytree(source / f"_{form}", target, ignore=unwanted, dirs_exist_ok=True)


@pytest.mark.parametrize(
    ("lists", "refusal", "said"),
    [
        (
            {"extmod_whitelist": {"renderers": ["jinja"], "executors": [], "states": []}},
            REFUSED,
            "missing renderers.yaml, renderers.py, executors.direct_call, states.saltern_platforms",
        ),
        ({"extmod_whitelist": {"utils": ["mine"]}}, UNCHECKED, "No module named 'saltern'"),
        (
            {
                "extmod_blacklist": {
                    "utils": ["saltern.platforms.header"],
                    "grains": ["_saltern_detection"],
                    "renderers": ["jinja"],
                }
            },
            UNCHECKED,
            "No module named 'saltern.platforms.header'",
        ),
    ],
)
def test_a_list_lets_only_some_files_through(tmp_path, lists, refusal, said):
    site = Site.fresh(tmp_path, STATES, **lists)
    first, ping, second = site.salt_calls("state.apply", "test.ping", "state.apply")
    assert ping.value is True
    for highstate in (first, second):
        name, comment = refused(highstate)
        assert (name, "theirs" in comment) == (refusal, True)
        assert said in str([comment, warnings(by_id(highstate.value))])


@pytest.mark.one_salt
def test_a_minion_that_has_no_renderer_of_ours_says_so(tmp_path):
    site = Site.fresh(tmp_path, STATES)
    arrive(site, REPO, set(FORMS) - {"renderers"})
    run, audit = site.salt_calls("state.apply plain", "saltern.platforms")
    assert results(by_id(run.value)) == {"plain": True}
    assert "missing renderers.jinja" in run.log
    assert "missing renderers.jinja" in audit.value["problems"][0]


def test_a_sync_that_left_files_half_written_is_repaired_by_the_next(tmp_path):
    site = Site.fresh(tmp_path, STATES)
    arrive(site, REPO)
    halves = {
        "renderers/jinja.py": "",
        "renderers/yaml.py": '"""Salt',
        "executors/direct_call.py": "",
        "grains/_saltern_detection.py": "def (",
        "utils/saltern/platforms/rules.py": "import fnmatch\n",
    }
    for name, text in halves.items():
        (tmp_path / "extmods" / name).write_text(text)
    ping, before, highstate = site.salt_calls("test.ping", APPLY, "state.apply")
    assert ping.value is True
    assert "platform check cannot run (ImportError" in ping.log
    assert refused(before)[0] == UNCHECKED
    assert refused(highstate)[0] == REFUSED


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return released(tmp_path_factory.mktemp("release") / "site", RELEASE)


@pytest.mark.one_salt
@pytest.mark.parametrize("is_revert", [False, True])
@pytest.mark.parametrize("forms", [FORMS[:-1], FORMS[-1:]], ids=["all but utils", "only utils"])
def test_files_of_two_releases_lie_side_by_side(tmp_path, release, is_revert, forms):
    before, after = (REPO, release) if is_revert else (release, REPO)
    roots = {"base": [str(tmp_path / "states"), str(after / "states")]}
    site = Site.fresh(tmp_path, STATES, file_roots=roots, clean_dynamic_modules=False)
    arrive(site, before)
    arrive(site, after, forms)
    ping, mixed, highstate = site.salt_calls("test.ping", APPLY, "state.apply")
    assert ping.value is True
    assert refused(mixed)[0] in (REFUSED, UNCHECKED)
    assert refused(highstate)[0] == REFUSED
    assert "is for [windows]" in refused(highstate)[1]


@pytest.mark.one_salt
def test_a_process_that_holds_the_library_still_checks_after_a_revert(tmp_path, release):
    module = f"""
        import shutil, saltern
        def run():
            saltern.hold()
            shutil.rmtree(saltern.__path__[0])
            shutil.copytree("{release}/_utils/saltern", saltern.__path__[0])
            return __salt__["state.show_sls"]("theirs")
        """
    site = Site.fresh(tmp_path, STATES | {"extmods/modules/holder.py": module})
    arrive(site, REPO, set(FORMS) - {"executors"})
    assert list(site.salt_call("holder.run")[1]) == [REFUSED]


@pytest.mark.one_salt
def test_without_the_library_a_vsphere_object_runs_what_is_for_its_group(tmp_path):
    files = {"states/ours.sls": "# platforms: [vsphere]\nours: test.nop"}
    site = Site.fresh(tmp_path, STATES | files)
    (site.config / "grains").write_text("platform: vcenter")
    arrive(site, REPO, ["renderers"])
    (run,) = site.salt_calls(APPLY)
    assert refused(run)[0] == UNCHECKED


@pytest.mark.one_salt
def test_everything_works_on_python_3_9(tmp_path):
    pillar = f"""
        salt:
          packages: false
          repository: {{enabled: false}}
          config_dir: {tmp_path}/etc
          user: {Site.user}
          service_control: 'true'
          minion: {{config: {{master: 127.0.0.1}}}}
        """
    files = {"pillar/top.sls": "base: {'*': [salt]}", "pillar/salt.sls": pillar}
    site = Site.fresh(tmp_path, STATES | files, saltern={"module_platforms": {"test.echo": "aix"}})
    calls = ("state.apply", "grains.item platform pythonversion", "test.echo a")
    highstate, grains, echo, minion, audit = site.salt_calls(
        *calls, "state.apply salt.minion", "saltern.platforms", python=OLD_PYTHON
    )
    assert refused(highstate)[0] == REFUSED
    assert (grains.value["platform"], grains.value["pythonversion"][:2]) == ("linux", [3, 9])
    assert "failure_invalid_platform: test.echo is for [aix]" in echo.log
    assert set(results(by_id(minion.value)).values()) == {True}
    assert "master: 127.0.0.1" in (tmp_path / "etc/minion.d/minion.conf").read_text()
    assert audit.value["problems"] == []
    for kind in ("modules", "states"):
        loaded = {*audit.value[kind]["declared"], *audit.value[kind]["refused"]}
        assert loaded - {"test.echo"} == site.our_functions(kind)
