"""Datacenters and what they hold: clusters, folders, datastores and distributed switches."""
