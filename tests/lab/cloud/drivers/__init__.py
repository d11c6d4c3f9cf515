"""Stand-ins for the layer that would touch a hypervisor, a switch, a disk array or an amphora.

The APIs, schedulers and workers above them are the packaged ones.
"""
