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
