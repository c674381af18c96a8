"""The long lists of parameters that a function and its state share, as their `settings`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

Count = Annotated[int, range(1, 2**31)]
Mtu = Annotated[int, range(1280, 9191)]
Behavior = Literal["manual", "partiallyAutomated", "fullyAutomated"]
Toggle = Literal["enabled", "disabled"]
VmMonitoring = Literal["vmMonitoringDisabled", "vmMonitoringOnly", "vmAndAppMonitoring"]
Isolation = Literal["none", "powerOff", "shutdown"]
Priority = Literal["disabled", "lowest", "low", "medium", "high", "highest"]
LoadBalancing = Literal[
    "loadbalance_srcid",
    "loadbalance_srcmac",
    "loadbalance_ip",
    "loadbalance_loadbased",
    "failover_explicit",
]
Reaction = Literal["none", "reset"]
Protection = Literal["disabled", "warning", "restartConservative", "restartAggressive"]


@dataclass(frozen=True)
class DrsSettings:
    enable: bool | None = None
    enable_vm_behavior_overrides: bool | None = None
    default_vm_behavior: Behavior | None = None
    vmotion_rate: Annotated[int, range(1, 6)] | None = None
    advanced_settings: dict[str, Any] | None = None
    force: bool = False


@dataclass(frozen=True)
class HaSettings:
    enable: bool | None = None
    host_monitoring: Toggle | None = None
    vm_monitoring: VmMonitoring | None = None
    vm_component_protecting: Toggle | None = None
    vm_min_up_time: int | None = None
    vm_max_failure_window: int | None = None
    vm_max_failures: int | None = None
    vm_failure_interval: int | None = None
    isolation_response: Isolation | None = None
    restart_priority: Priority | None = None
    restart_priority_timeout: int | None = None
    enable_apd_timeout_for_hosts: bool | None = None
    vm_reaction_on_apd_cleared: Reaction | None = None
    vm_storage_protection_for_apd: Protection | None = None
    vm_storage_protection_for_pdl: Protection | None = None
    vm_terminate_delay_for_apd_sec: int | None = None
    admission_control_policy: dict[str, Any] | None = None
    advanced_options: dict[str, Any] | None = None
    admission_control_enabled: bool | None = None


@dataclass(frozen=True)
class DnsSettings:
    servers: list[str] | None = None
    search_domains: list[str] | None = None
    hostname: str | None = None
    domain_name: str | None = None
    dhcp: bool | None = None


@dataclass(frozen=True)
class SwitchSettings:
    mtu: Mtu | None = None
    nics: list[str] | None = None
    num_ports: Annotated[int, range(1, 4097)] | None = None
    promiscuous: bool | None = None
    mac_changes: bool | None = None
    forged_transmits: bool | None = None


@dataclass(frozen=True)
class PortGroupSettings:
    vswitch_name: str
    vlan_id: Annotated[int, range(4096)] | None = None
    promiscuous: bool | None = None
    mac_changes: bool | None = None
    forged_transmits: bool | None = None


@dataclass(frozen=True)
class SyslogSettings:
    log_hosts: list[str] | None = None
    log_dir: str | None = None
    log_dir_unique: bool | None = None
    rotate: int | None = None
    size_kb: int | None = None


@dataclass(frozen=True)
class NfsSettings:
    remote_host: str
    remote_path: str
    read_only: bool | None = None
    version: Any = None
    force: bool = False


@dataclass(frozen=True)
class CloneSettings:
    template_name: str
    host_name: str | None = None
    cluster_name: str | None = None
    datacenter_name: str | None = None
    datastore_name: str | None = None
    num_cpus: Count | None = None
    memory_mb: Count | None = None
    power_on: bool = False
    metadata: dict[str, Any] | None = field(default=None, repr=False)
    userdata: Any = field(default=None, repr=False)
    resource_pool: str | None = None
    folder: str | None = None
    cores_per_socket: Count | None = None
    cpu_hot_add: bool | None = None
    cpu_hot_remove: bool | None = None
    mem_hot_add: bool | None = None
    nested_hv: bool | None = None
    devices: dict[str, Any] | None = None
    annotation: str | None = None
    extra_config: dict[str, Any] | None = field(default=None, repr=False)
    customization: bool = True
    customization_spec: str | None = None
    domain: str | None = None
    dns_servers: list[str] | None = None
    deploy: bool | None = None
    deploy_timeout: Annotated[int, range(2**31)] = 1200
    minion: dict[str, Any] | None = field(default=None, repr=False)
    grains: dict[str, Any] | None = None


@dataclass(frozen=True)
class DiskSettings:
    size_gb: Count | None = None
    datastore_name: str | None = None
    thin: bool | None = None
    mode: Literal["persistent", "independent_persistent", "independent_nonpersistent"] | None = None


@dataclass(frozen=True)
class AdapterSettings:
    network_name: str | None = None
    adapter_type: Literal["vmxnet3", "e1000e", "e1000"] | None = None
    mac: str | None = None
    connected: bool | None = None


@dataclass(frozen=True)
class RelocationSettings:
    new_host_name: str | None = None
    datastore_name: str | None = None
    resource_pool: str | None = None
    folder: str | None = None


@dataclass(frozen=True)
class OvfSettings:
    datastore_name: str | None = None
    networks: dict[str, str] | None = None
    properties: dict[str, Any] | None = field(default=None, repr=False)
    deployment_option: str | None = None
    disk_provisioning: Literal["thin", "thick", "eagerZeroedThick"] | None = None
    power_on: bool = False


@dataclass(frozen=True)
class VmkernelSettings:
    port_group_name: str | None = None
    dvswitch_name: str | None = None
    vswitch_name: str | None = None
    enable_fault_tolerance: bool | None = None
    enable_management_traffic: bool | None = None
    enable_provisioning: bool | None = None
    enable_replication: bool | None = None
    enable_replication_nfc: bool | None = None
    enable_vmotion: bool | None = None
    enable_vsan: bool | None = None
    mtu: Mtu | None = None
    network_default_gateway: str | None = None
    network_ip_address: str | None = None
    network_subnet_mask: str | None = None
    network_tcp_ip_stack: Literal["default", "provisioning", "vmotion"] | None = None
    network_type: Literal["static", "dhcp"] | None = None


@dataclass(frozen=True)
class DistributedSwitchSettings:
    uplink_count: Annotated[int, range(1, 33)] | None = None
    uplink_prefix: str | None = None
    switch_version: str | None = None
    switch_description: str | None = None
    mtu: Mtu | None = None
    discovery_protocol: Literal["cdp", "lldp", "disabled"] | None = None
    discovery_operation: Literal["both", "advertise", "listen"] | None = None
    multicast_filtering_mode: Literal["basic", "snooping"] | None = None
    contact_name: str | None = None
    contact_description: str | None = None
    network_forged_transmits: bool | None = None
    network_mac_changes: bool | None = None
    network_promiscuous: bool | None = None
    health_check_teaming_failover: bool | None = None
    health_teaming_failover_interval: Count | None = None
    health_vlan_mtu: bool | None = None
    health_vlan_mtu_interval: Count | None = None


@dataclass(frozen=True)
class DistributedPortGroupSettings:
    vlan_id: Annotated[int, range(4095)] | None = None
    vlan_trunk: list[str] | None = None
    binding: Literal["static", "ephemeral"] | None = None
    num_ports: Annotated[int, range(8193)] | None = None
    description: str | None = None
    promiscuous: bool | None = None
    mac_changes: bool | None = None
    forged_transmits: bool | None = None
    load_balancing: LoadBalancing | None = None
    active_uplinks: list[str] | None = None
    standby_uplinks: list[str] | None = None


@dataclass(frozen=True)
class PoolSettings:
    cpu_reservation: Annotated[int, range(2**31)] | None = None
    cpu_limit: int | None = None
    cpu_shares: Any = None
    cpu_expandable: bool | None = None
    memory_reservation: Annotated[int, range(2**31)] | None = None
    memory_limit: int | None = None
    memory_shares: Any = None
    memory_expandable: bool | None = None


@dataclass(frozen=True)
class DatastoreClusterSettings:
    datastores: list[str] | None = None
    enable_drs: bool | None = None
    automation_level: Literal["manual", "automated"] | None = None
    space_threshold: Annotated[int, range(50, 101)] | None = None
