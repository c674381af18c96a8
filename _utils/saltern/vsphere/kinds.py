"""The API's name for each kind of object, and the word that a message uses for it."""

ROOT = "Folder"
DATACENTER = "Datacenter"
CLUSTER = "ClusterComputeResource"
HOST = "HostSystem"
VM = "VirtualMachine"
DATASTORE = "Datastore"
NETWORK = "Network"
NOUNS = {ROOT: "vCenter", DATACENTER: "datacenter", CLUSTER: "cluster", HOST: "host", VM: "VM"}
