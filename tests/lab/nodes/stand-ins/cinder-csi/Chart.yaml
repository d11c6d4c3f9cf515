apiVersion: v2
name: cinder-csi
description: Stands in for the Cinder CSI driver, and runs no pod.
version: 0.0.0
