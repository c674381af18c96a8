"""AWS accounts, their regions and their EC2 instances, with the modules of saltext-boto3."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from saltern.errors import SalternError, describe
from saltern.identities import Login, Member, StockModules
from saltern.providers.systems import Systems, require

_PACKAGES = "saltext-boto3"
_RETRIES = {"mode": "standard", "max_attempts": 6}
_ACCOUNT = StockModules(
    modules=("boto3_*",),
    states=("boto3_*",),
    helpers=("cp.*",),
    refused_arguments=("key", "keyid", "profile", "save_dir", "save_path"),
    file_arguments=("ZipFile", "source", "swagger_file"),
    packages=_PACKAGES,
)
_REGION = dataclasses.replace(_ACCOUNT, supplied_arguments=("region",))
_FOR_ONE = "attach_volume create_image exists [gs]et_attribute get_tags terminate"
_INSTANCE = dataclasses.replace(
    _ACCOUNT,
    modules=("boto3_ec2",),
    states=(),
    functions=tuple(
        f"boto3_ec2.{name}" for name in (*_FOR_ONE.split(), "*_metadata_options", "require_imdsv2")
    ),
    # These would choose another instance.
    refused_arguments=(*_ACCOUNT.refused_arguments, "filters", "instance_name", "name", "tags"),
    supplied_arguments=("instance_id", "region"),
)


class AWS(Systems):
    KEY = "accounts"
    SETTINGS: ClassVar[Mapping[str, Any]] = {
        **dict.fromkeys(("access_key_id", "secret_access_key", "role_arn"), ""),
        **dict.fromkeys(("endpoint_url", "ca_file"), ""),
        "regions": [],
        "instances": True,
    }

    def __init__(self, block: Mapping[str, Any], opts: Mapping[str, Any]) -> None:
        super().__init__(block, opts)
        self._boto = require("boto3", _PACKAGES)
        self._config = require("botocore.config", _PACKAGES).Config(
            connect_timeout=self.timeout, read_timeout=self.timeout, retries=dict(_RETRIES)
        )

    def members(self, name: str, settings: dict[str, Any]) -> list[Member]:
        session, number = self._sign_in(settings)
        account = {"account": name, "account_id": number}
        regions = [*map(str, settings["regions"])] or [
            region["RegionName"]
            for region in self._client(session, settings, "ec2").describe_regions()["Regions"]
        ]
        found = [Member(f"aws.{name}", name, {"platform": "aws", "name": name, **account})]
        for region in regions:
            shared, handle = account | {"region": region}, f"{name}/{region}"
            grains = shared | {"platform": "aws_region", "name": region}
            found.append(Member(f"aws_region.{name}.{region}", handle, grains))
            try:
                # By id, since many people may set a Name tag, and an id decides on pillar.
                found += [
                    Member(f"aws_instance.{name}.{one}", f"{handle}/{one}", shared | own)
                    for one, own in self._instances(session, settings, region)
                ]
            except Exception as error:
                raise SalternError(f"In {region}: {describe(error)}") from None
        return found

    def stock_modules(self, handle: str) -> StockModules:
        return (_ACCOUNT, _REGION, _INSTANCE)[handle.count("/")]

    def login(self, handle: str) -> Login:
        settings = self.settings(handle)
        keys = self._sign_in(settings)[0].get_credentials().get_frozen_credentials()
        environment = {
            "AWS_ACCESS_KEY_ID": keys.access_key,
            "AWS_SECRET_ACCESS_KEY": keys.secret_key,
            "AWS_SESSION_TOKEN": keys.token or "",
            "AWS_RETRY_MODE": str(_RETRIES["mode"]),
            "AWS_MAX_ATTEMPTS": str(_RETRIES["max_attempts"]),
        }
        places = {
            "AWS_ENDPOINT_URL": settings["endpoint_url"],
            "AWS_CA_BUNDLE": settings["ca_file"],
        }
        return Login(
            environment=environment | {key: value for key, value in places.items() if value},
            arguments=dict(zip(("region", "instance_id"), handle.split("/")[1:], strict=False)),
            secrets=[keys.access_key],
        )

    def _sign_in(self, settings: dict[str, Any]) -> tuple[Any, str]:
        """A session, and its account's number. With no key, it has the parent's own credentials."""
        if bool(settings["access_key_id"]) != bool(settings["secret_access_key"]):
            raise SalternError("Give both access_key_id and secret_access_key, or neither")
        keys = [settings["access_key_id"] or None, settings["secret_access_key"] or None]
        session = self._boto.Session(*keys)
        if role := settings["role_arn"]:
            sts = self._client(session, settings, "sts")
            given = sts.assume_role(RoleArn=role, RoleSessionName="saltern")["Credentials"]
            keys = [given[key] for key in ("AccessKeyId", "SecretAccessKey", "SessionToken")]
            session = self._boto.Session(*keys)
        return session, self._client(session, settings, "sts").get_caller_identity()["Account"]

    def _instances(
        self, session: Any, settings: dict[str, Any], region: str
    ) -> Iterator[tuple[str, dict[str, Any]]]:
        if not settings["instances"]:
            return
        pages = self._client(session, settings, "ec2", region).get_paginator("describe_instances")
        listing = pages.paginate(PaginationConfig={"PageSize": 1000})
        for one in listing.search("Reservations[].Instances[]"):
            if one["State"]["Name"] != "terminated":
                tags = {tag["Key"]: tag.get("Value", "") for tag in one.get("Tags", ())}
                grains = {
                    "platform": "aws_instance",
                    "name": tags.get("Name", one["InstanceId"]),
                    "instance_id": one["InstanceId"],
                    "instance_type": one["InstanceType"],
                    "zone": one["Placement"]["AvailabilityZone"],
                    "state": one["State"]["Name"],
                    "private_ip": one.get("PrivateIpAddress"),
                    "tags": tags,
                }
                yield one["InstanceId"], grains

    def _client(
        self, session: Any, settings: dict[str, Any], service: str, region: str = ""
    ) -> Any:
        return session.client(
            service,
            region or str(next(iter(settings["regions"]), "us-east-1")),
            endpoint_url=settings["endpoint_url"] or None,
            verify=settings["ca_file"] or None,
            config=self._config,
        )
