"""Hosts, flavors, requests and the cloud that holds them."""
