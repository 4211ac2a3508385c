"""Offline quality, measured with the engine that serves. It needs no Redis."""
