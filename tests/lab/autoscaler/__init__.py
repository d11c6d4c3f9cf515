"""A script in the place of cluster-autoscaler, with its calls to the `externalgrpc` provider."""
