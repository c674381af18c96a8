"""A program: read the tests' server with the vendors' own SDKs, and print what they see."""

import json
import sys

import requests
from google.cloud.compute_v1.services.instances import InstancesClient
from google.oauth2.credentials import Credentials
from vcf.nsx.api.v1.node_client import Version
from vcf.nsx.policy.api.v1 import infra_client
from vcf.operations.api.auth.token_client import Acquire
from vcf.operations.api.versions_client import Current
from vcf.operations.api_client import Adapters, Collectors
from vcf.operations.model_client import UsernamePassword
from vmware.vapi.lib.connect import get_requests_connector
from vmware.vapi.stdlib.client.factories import StubConfigurationFactory

url, user, password, token = sys.argv[1:]


def stubs(base, session):
    connector = get_requests_connector(session=session, msg_protocol="rest", url=base)
    return StubConfigurationFactory.new_std_configuration(connector)


google = InstancesClient(credentials=Credentials(token), client_options={"api_endpoint": url})
instances = [
    [one.id, one.name, one.status, dict(one.labels), one.network_interfaces[0].network_i_p]
    for _, zone in google.aggregated_list(project="shop")
    for one in zone.instances
]

session = requests.Session()
session.auth = (user, password)
nsx = stubs(url, session)
first = infra_client.Segments(nsx).policy_lm_list_all_infra_segments()
segments = (
    first.results
    + infra_client.Segments(nsx).policy_lm_list_all_infra_segments(cursor=first.cursor).results
)
gateways = (
    infra_client.Tier0s(nsx).policy_lm_list_tier0s().results
    + infra_client.Tier1s(nsx).policy_lm_list_tier1().results
)

session = requests.Session()
operations = stubs(f"{url}/suite-api", session)
granted = Acquire(operations).acquire_token(UsernamePassword(username=user, password=password))
session.headers["Authorization"] = f"vRealizeOpsToken {granted.token}"
adapters = Adapters(operations).enumerate_adapter_instances().adapter_instances_info_dto

seen = {
    "gcp": instances,
    "nsx": [
        Version(nsx).node_read_node_version().product_version,
        first.result_count,
        segments[0].tags[0].tag,
    ],
    "nsx objects": [one.id for one in segments + gateways],
    "vrops": Current(operations).get_current_version_of_server().release_name,
    "adapters": [[one.id, one.resource_key.adapter_kind_key] for one in adapters],
    "collectors": [
        [one.id, one.state] for one in Collectors(operations).get_collectors().collector
    ],
}
print(json.dumps(seen))
