from support.deploy import deployed_once, deployment  # noqa: F401
