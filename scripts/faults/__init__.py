"""Injects faults into real processes under load, and checks that nothing is lost."""
