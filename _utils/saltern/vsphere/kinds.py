"""The API's name for each kind of object, and the word that a message uses for it."""

DATACENTER = "Datacenter"
CLUSTER = "ClusterComputeResource"
HOST = "HostSystem"
VM = "VirtualMachine"
DATASTORE = "Datastore"
DATASTORE_CLUSTER = "StoragePod"
FOLDER = "Folder"
NETWORK = "Network"
POOL = "ResourcePool"
SWITCH = "DistributedVirtualSwitch"
PORT_GROUP = "DistributedVirtualPortgroup"
# These two are no types of the API: the vCenter itself, and whichever kind a call names.
ROOT = "vCenter"
ANY = "any"

# From the outside in.
NOUNS = {
    ROOT: "vCenter",
    DATACENTER: "datacenter",
    CLUSTER: "cluster",
    HOST: "host",
    VM: "VM",
    DATASTORE: "datastore",
    DATASTORE_CLUSTER: "datastore cluster",
    FOLDER: "folder",
    NETWORK: "network",
    POOL: "resource pool",
    SWITCH: "distributed switch",
}
# What the argument `object_type` takes.
OBJECT_TYPES = {
    "vcenter": ROOT,
    "datacenter": DATACENTER,
    "cluster": CLUSTER,
    "esxi": HOST,
    "vm": VM,
    "datastore": DATASTORE,
    "datastore_cluster": DATASTORE_CLUSTER,
    "folder": FOLDER,
    "network": NETWORK,
    "resource_pool": POOL,
    "dvswitch": SWITCH,
}
# Types that count as another.
SUBTYPES = {f"Vmware{SWITCH}": SWITCH, PORT_GROUP: NETWORK, "OpaqueNetwork": NETWORK}
