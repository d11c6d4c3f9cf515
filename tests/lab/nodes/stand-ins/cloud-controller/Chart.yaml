apiVersion: v2
name: cloud-controller
description: Stands in for the OpenStack cloud controller, and only initializes nodes.
version: 0.0.0
