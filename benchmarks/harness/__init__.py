"""Starts gateways, loads them, measures them and reports."""
