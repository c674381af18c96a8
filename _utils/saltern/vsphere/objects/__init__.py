"""What can be done to datacenters, clusters, datastores and virtual machines."""
