"""A compile that would give a part of the pillar, or none, says so."""


def errors(pillar):
    assert list(pillar) == ["_errors"]
    return " ".join(pillar["_errors"])


def test_an_ext_pillar_that_is_not_installed(deployment):
    deployment.as_bootstrapped()
    assert "_errors" not in deployment.pillar("web1")
    deployment.configure(ext_pillar=[*deployment.config["ext_pillar"], {"vualt": "x"}])
    assert "'vualt' is in the master's config, but is not" in errors(deployment.pillar("web1"))


def test_branches_that_would_get_no_pillar(deployment):
    tops = {"fixed": "base: {'*': [a]}", "42": "{{ saltenv }}: {'*': [a]}", "none": ""}
    for branch, top in tops.items():
        deployment.author.push(branch, {"pillar/top.sls": top, "pillar/a.sls": "a: 1"})
    deployment.author.push("feature/x", {"pillar/x/states/a": ""})
    deployment.configure(**{"saltern.branches": ["*", 42]})
    deployment.refresh()
    deployment.as_bootstrapped(sources=[])
    assert "no section for the environment 'fixed', only for 'base'" in errors(
        deployment.pillar("web1", "fixed")
    )
    assert "only for 42" in errors(deployment.pillar("web1", "42"))
    assert deployment.pillar("web1", "none") == {}
    for env in "typo", "feature", "base/pillar":
        assert f"unknown pillar environment {env!r}" in errors(deployment.pillar("web1", env))
