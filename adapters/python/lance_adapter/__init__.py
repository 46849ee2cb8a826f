"""Engines that embed Lance, behind the adapter protocol. They call Lance, and work out no rule by themselves."""
